//! Rules that are valid, but do not do what they seem to.

use serde::{Deserialize, Serialize};

use crate::{
    Access, Approvals, Cause, Context, Kind, Mode, Policy, PolicyDocument, PrivilegeGroup, Rule,
    Surface, Target, Timestamp, visible,
};

/// Each runs whatever its next word names.
const RUNNERS: &str = "sh bash zsh dash ksh fish pwsh python node deno bun ruby perl php lua awk gawk osascript \
                       eval exec source . env sudo doas xargs nohup watch ssh npx bunx uvx";
const TWO_WORD_RUNNERS: [&str; 9] = [
    "npm exec",
    "pnpm exec",
    "pnpm dlx",
    "yarn dlx",
    "uv run",
    "poetry run",
    "bundle exec",
    "docker run",
    "docker exec",
];

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Warning {
    pub file: String,
    pub line: Option<usize>,
    pub message: String,
}

impl PolicyDocument {
    /// `policy` is the chain that ends in this document.
    pub fn warnings(&self, policy: &Policy, now: Timestamp) -> Vec<Warning> {
        let mut warnings = Vec::new();
        for (id, rule) in self.rules.iter() {
            let found = [gives_away(rule).map(Into::into), is_idle(rule, policy, now)];
            warnings.extend(found.into_iter().flatten().map(|why: String| Warning {
                file: self.source.name.clone(),
                line: self.source.lines.get(&id).copied(),
                message: visible(&format!("the rule on {} {why}", rule.target)),
            }));
        }
        warnings.sort();
        warnings
    }
}

fn gives_away(rule: &Rule) -> Option<&'static str> {
    const ANY_CODE: &str = "lets the agent run any code, which no deny can see into; name the scripts or commands instead";
    match &rule.target {
        _ if !rule.access.any(|access| access == Access::Allow) => None,
        Target::Group(PrivilegeGroup::RunCommands) => Some(ANY_CODE),
        Target::Tool(name) => (name.as_str() == "run_command").then_some(ANY_CODE),
        Target::Pattern(pattern) => match (pattern.spec().kind, pattern.spec().text.as_str()) {
            (Kind::Command, text) => runs_anything(text).then_some(ANY_CODE),
            (Kind::Write, "/" | "~/") => Some(
                "covers start-up files, which run later outside the agent; name a folder instead",
            ),
            (Kind::Url, "*") => {
                Some("lets the agent send what it has read to any host; name the hosts instead")
            }
            _ => None,
        },
        _ => None,
    }
}

fn runs_anything(pattern: &str) -> bool {
    let words: Vec<_> = pattern.split_whitespace().filter(|word| !word.starts_with('-')).collect();
    let is_open =
        |index: usize| words.get(index).is_some_and(|word| *word == "..." || word.starts_with('*'));
    let program = words.first().and_then(|path| path.rsplit('/').next()).unwrap_or_default();
    let unversioned = program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    let is_runner = RUNNERS.split(' ').any(|name| name == program || name == unversioned);
    let pair = words.get(..2).map(|pair| pair.join(" ")).unwrap_or_default();
    is_open(0)
        || (is_runner && is_open(1))
        || (TWO_WORD_RUNNERS.contains(&pair.as_str()) && is_open(2))
}

/// Tries the rule on its own plainest call.
fn is_idle(rule: &Rule, policy: &Policy, now: Timestamp) -> Option<String> {
    let surfaces = [Surface::Local, Surface::Web, Surface::Background];
    let Some((surface, ours)) =
        surfaces.into_iter().find_map(|surface| Some(surface).zip(rule.says(surface, now)))
    else {
        return Some("has expired, and can never match; remove it".into());
    };
    let spec =
        if let Target::Pattern(pattern) = &rule.target { Some(pattern.spec()) } else { None };
    if spec.is_some_and(|spec| {
        spec.kind == Kind::Command
            && spec.text.ends_with(":*")
            && spec.text.split(' ').count() <= 2
            && !spec.text.ends_with(" :*")
    }) {
        return Some(
            "matches only a word with a colon in it; for Claude Code's prefix, drop the `:*`"
                .into(),
        );
    }
    let call = rule.target.example()?;
    let (split, context) = (
        call.split(),
        Context { observing: rule.audit_only, ..Context::new(surface, Mode::Build, now) },
    );
    let ruling = policy.judge(&split, &context, &Approvals::default()).ruling;
    match (ruling.cause, ruling.rule) {
        // A tool's example has no arguments, so rules on them would all seem to bind it.
        (Cause::Rule, Some(other))
            if other.access > ours
                && (rule.target.is_on_arguments() || !other.rule.target.is_on_arguments()) =>
        {
            Some(format!(
                "is overridden by the {} on {} in {}",
                other.access, other.rule.target, other.holder
            ))
        }
        (Cause::Default, _)
            if spec
                .is_some_and(|spec| spec.except.is_empty() && !spec.text.contains(['*', '?'])) =>
        {
            Some("does not match even its own text; try that with toolgate check".into())
        }
        _ => None,
    }
}
