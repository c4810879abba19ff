//! A policy's full rules as text, for enforcers that decide offline.
//!
//! The first line is a JSON manifest that gives the length and digest of each layer's lines, which
//! follow. A token names the digest of the manifest, so signing costs the same however many rules
//! there are.
//!
//! A line is a label, a tab and a rule as JSON. Patterns come last, and those that differ only in
//! their text share one such line, labelled `template`, after which each is a label, a tab and its text.
//! Every hook process reads and hashes all of this, so it is kept short.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use toolgate_matcher::{PatternSpec, Sieve};

use crate::digest::{from_json, to_json};
use crate::split::Reading;
use crate::{
    Digest, Holder, Invalid, Layer, Policy, Registration, Rule, RuleSet, Settings, SplitCall,
    Target, ToolName,
};

/// Unknown keys are refused: a newer server's could restrict something.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Section {
    holder: Holder,
    settings: Settings,
    mcp_tools: BTreeMap<ToolName, Registration>,
    digest: Digest,
    bytes: usize,
}

const TOOL_LABEL: &str = "tool ";

const TEMPLATE: &str = "template";

fn with_text(rule: &Rule, text: &str) -> Rule {
    let Target::Pattern(pattern) = &rule.target else { return rule.clone() };
    let spec = PatternSpec { text: text.into(), ..pattern.spec().clone() };
    Rule { target: Target::Pattern(Arc::new(spec.into())), ..rule.clone() }
}

fn lines(rules: &RuleSet) -> String {
    let (mut plain, mut alike) = (String::new(), foldhash::HashMap::default());
    for (_, rule) in rules.iter() {
        if let Target::Pattern(pattern) = &rule.target {
            let Rule { target: _, access, reason, audit_only, expires_at } = &**rule;
            let key = (
                pattern.spec().kind,
                pattern.spec().options(),
                access,
                reason,
                audit_only,
                expires_at,
            );
            let (_, texts) =
                alike.entry(key).or_insert_with(|| (to_json(&with_text(rule, "")), String::new()));
            texts.extend([&pattern.label(), "\t", &pattern.spec().text, "\n"]);
        } else {
            let label =
                rule.target.tool().map_or(String::new(), |tool| format!("{TOOL_LABEL}{tool}"));
            plain.extend([&label, "\t", &to_json(rule), "\n"]);
        }
    }
    let templates: BTreeMap<_, _> = alike.into_values().collect();
    plain.extend(templates.iter().flat_map(|(json, texts)| [TEMPLATE, "\t", json, "\n", texts]));
    plain
}

fn read_lines(lines: &str, keeps: impl Fn(&str) -> bool) -> Result<RuleSet, Invalid> {
    let (mut rules, mut template) = (Vec::new(), None);
    let mut start = 0;
    for end in memchr::memchr_iter(b'\n', lines.as_bytes()) {
        let line = lines.get(std::mem::replace(&mut start, end + 1)..end).unwrap_or_default();
        let tab = memchr::memchr(b'\t', line.as_bytes());
        match tab.and_then(|at| line.get(..at).zip(line.get(at + 1..))).unwrap_or(("", line)) {
            (TEMPLATE, json) => template = Some(json),
            (label, _) if !keeps(label) => {}
            (_, rest) => rules.push(match template {
                Some(json) => with_text(&from_json(json)?, rest),
                None => from_json(rest)?,
            }),
        }
    }
    if start < lines.len() {
        return Err(Invalid("the rule bundle ends inside a line".into()));
    }
    Ok(rules.into_iter().collect())
}

impl Policy {
    fn speaking_layers(&self) -> impl Iterator<Item = &Arc<Layer>> {
        self.layers().iter().filter(|layer| !layer.is_silent())
    }

    fn manifest(&self) -> String {
        let section = |layer: &Arc<Layer>| {
            let (digest, bytes) = *layer.rules.summary.get_or_init(|| {
                let lines = lines(&layer.rules);
                (Digest::of(&lines), lines.len())
            });
            let mcp_tools = layer
                .mcp_tools
                .iter()
                .map(|(name, it)| (name.clone(), Registration { definition: None, ..*it }))
                .collect();
            Section {
                holder: layer.holder.clone(),
                settings: layer.settings,
                mcp_tools,
                digest,
                bytes,
            }
        };
        to_json(&self.speaking_layers().map(section).collect::<Vec<_>>())
    }

    pub fn bundle_digest(&self) -> Digest {
        Digest::of(self.manifest())
    }

    pub fn bundle(&self) -> String {
        self.speaking_layers()
            .fold(self.manifest() + "\n", |text, layer| text + &lines(&layer.rules))
    }

    /// Reads a bundle, all of which must agree with `digest`. With `only_for`, rules that cannot
    /// bear on those calls are left out, and the policy is good for no others.
    pub fn from_bundle(
        bundle: &str,
        digest: Digest,
        only_for: Option<&Relevance>,
    ) -> Result<Self, Invalid> {
        let altered = || Invalid("the rule bundle is not the one that the token names".into());
        let (manifest, mut rest) = bundle
            .split_once('\n')
            .filter(|(manifest, _)| Digest::of(manifest) == digest)
            .ok_or_else(altered)?;

        let mut layers = Vec::new();
        for Section { holder, settings, mcp_tools, digest, bytes } in
            from_json::<Vec<Section>>(manifest)?
        {
            let own;
            (own, rest) = rest
                .split_at_checked(bytes)
                .filter(|(own, _)| Digest::of(own) == digest)
                .ok_or_else(altered)?;
            let rules = read_lines(own, |label| only_for.is_none_or(|calls| calls.keeps(label)))?;
            layers.push(Arc::new(Layer {
                holder,
                settings,
                rules,
                mcp_tools: mcp_tools.into_iter().collect(),
            }));
        }
        if rest.is_empty() { Ok(Self::new(layers)) } else { Err(altered()) }
    }
}

/// Tells from a rule's label whether it can bear on some calls. The default is for no call at all.
#[derive(Debug, Default)]
pub struct Relevance<'c> {
    sieve: Sieve,
    tools: Vec<&'c str>,
}

impl<'c> Relevance<'c> {
    pub fn to(calls: &'c [SplitCall]) -> Self {
        let mut all = Self::default();
        for SplitCall { call, parts, .. } in calls {
            parts.iter().for_each(|part| all.sieve.add(part));
            all.tools.push(&call.tool);
            all.tools.extend(
                Reading::of(&call.tool)
                    .into_iter()
                    .flat_map(Reading::crossings)
                    .map(|crossing| crossing.tool()),
            );
        }
        all
    }

    pub fn keeps(&self, label: &str) -> bool {
        match label.strip_prefix(TOOL_LABEL) {
            Some(name) => self.tools.iter().any(|tool| tool.eq_ignore_ascii_case(name)),
            None => self.sieve.keeps(label),
        }
    }
}
