use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use serde::Serialize;
use serde_json::{Value, json};
use toolgate_domain::{Access, PolicyDocument, ScopeKind, ScopePath, visible};
use toolgate_policy_file::{Error, FileText};

use super::entry::Entry;
use crate::say;

/// Print Claude Code's permission settings as a policy file
///
/// It never allows more than they do. What cannot be carried over is listed, with why, at the top of the file.
/// Exits 3 if a deny or ask is among those, and 2 if the settings cannot be read.
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  toolgate import --scope acme .claude/settings.json .claude/settings.local.json > acme.toml"
)]
pub struct Import {
    /// Settings files
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,

    /// The group or project that the policy is for
    #[arg(long, value_name = "PATH")]
    scope: ScopePath,

    /// The scope is a project
    #[arg(long)]
    project: bool,

    /// Print the file, and what was left out, as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct LeftOut {
    /// `allow`, `ask`, `deny` or `setting`.
    list: &'static str,
    entry: String,
    why: String,
}

fn is_in_project(file: &Path) -> bool {
    let Ok(file) = std::path::absolute(file) else { return false };
    file.parent().is_some_and(|folder| {
        folder.ends_with(".claude") && folder.parent() != std::env::home_dir().as_deref()
    })
}

fn read(path: &Path, left_out: &mut Vec<LeftOut>) -> Result<Vec<Entry>, Error> {
    let FileText { name, text } = FileText::read(path)?;
    let fail = |why: String| Error::located(format!("{name}: {}", visible(&why)));
    // Claude Code takes a missing comma as an error, not as two entries.
    let options = jsonc_parser::ParseOptions { allow_missing_commas: false, ..Default::default() };
    let root = jsonc_parser::cst::CstRootNode::parse(text.trim_start_matches('\u{feff}'), &options);
    let settings = root
        .map_err(|error| fail(format!("not valid JSON: {error}")))?
        .to_serde_value()
        .unwrap_or_default();
    let permissions = settings.get("permissions").and_then(Value::as_object).ok_or_else(|| {
        fail("there is no \"permissions\" object, in lower case, to import".into())
    })?;
    let mut entries = Vec::new();
    for (key, value) in permissions {
        let Some(access) = [Access::Allow, Access::Ask, Access::Deny]
            .into_iter()
            .find(|it| it.as_str().eq_ignore_ascii_case(key.trim()))
        else {
            left_out.push(LeftOut {
                list: "setting",
                entry: key.clone(),
                why: "it is Claude Code's own setting, and still applies there".into(),
            });
            continue;
        };
        let texts: Option<Vec<_>> = value
            .as_array()
            .filter(|_| key == access.as_str())
            .and_then(|list| list.iter().map(Value::as_str).collect());
        let texts = texts.ok_or_else(|| {
            fail(format!("{key:?} must be written \"{access}\" and hold a list of strings"))
        })?;
        let in_project = is_in_project(path);
        entries.extend(texts.into_iter().map(|text| Entry {
            text: text.trim().into(),
            access,
            in_project,
        }));
    }
    Ok(entries)
}

fn carry_over(entries: &[Entry], document: &mut PolicyDocument, left_out: &mut Vec<LeftOut>) {
    let translated: Vec<_> = entries.iter().map(|entry| (entry, entry.rules())).collect();
    // An allow must not outlive what held it back.
    let restrictions = translated
        .iter()
        .filter(|(entry, _)| (entry.access != Access::Allow) != entry.is_negated());
    let (lost, carried): (Vec<_>, Vec<_>) = restrictions.partition(|(_, rules)| rules.is_err());
    let wide: Vec<_> = carried.into_iter().filter(|(entry, _)| entry.outranks(entry)).collect();
    for (entry, rules) in &translated {
        let hindrance = || {
            let lost = lost.iter().find(|(other, _)| other.may_overlap(entry));
            let lost = lost.map(|(other, _)| {
                format!("it may overlap {}, which could not be carried over", other.text)
            });
            lost.or_else(|| {
                wide.iter()
                    .find(|(ask, _)| ask.outranks(entry))
                    .map(|(ask, _)| format!("in Claude Code the ask on {} beats it", ask.text))
            })
        };
        let rules = rules.clone().and_then(|rules| {
            (entry.access == Access::Allow).then(hindrance).flatten().map_or(Ok(rules), Err)
        });
        let rules = rules.unwrap_or_else(|why| {
            left_out.push(LeftOut { list: entry.access.as_str(), entry: entry.text.clone(), why });
            Vec::new()
        });
        for rule in rules {
            let needs_registering =
                entry.access == Access::Allow && document.kind != ScopeKind::Project;
            document.mcp_tools.extend(
                rule.target
                    .tool()
                    .filter(|tool| needs_registering && tool.mcp_server().is_some())
                    .cloned(),
            );
            document.add_rule(rule);
        }
    }
    document.mcp_tools.sort();
    document.mcp_tools.dedup();
}

impl Import {
    pub fn run(self) -> Result<ExitCode> {
        let (mut entries, mut left_out) = (Vec::new(), Vec::new());
        for file in &self.files {
            entries.extend(read(file, &mut left_out)?);
        }
        let kind = match self.project {
            _ if self.scope.is_instance() => ScopeKind::Instance,
            true => ScopeKind::Project,
            false => ScopeKind::Group,
        };
        let mut document = PolicyDocument::new(self.scope, kind);
        carry_over(&entries, &mut document, &mut left_out);

        let lines: Vec<_> = left_out
            .iter()
            .map(|it| visible(&format!("{} {}: {}", it.list, it.entry, it.why)))
            .collect();
        let notes: String = lines.iter().map(|line| format!("# Left out: {line}\n")).collect();
        let text = format!(
            "# Imported from Claude Code. An allowed command takes only the flags that it names: add others under `flags`.\n{notes}\n{}",
            toolgate_policy_file::write(&document)
        );
        if self.json {
            say!("{}", json!({ "text": text, "left_out": left_out }));
        } else {
            say!("{}", text.trim_end());
            lines.iter().for_each(|line| eprintln!("left out: {line}"));
        }
        Ok(ExitCode::from(if left_out.iter().any(|it| ["ask", "deny"].contains(&it.list)) {
            3
        } else {
            0
        }))
    }
}
