//! A policy's full rules as text, for enforcers that decide offline.
//!
//! The first line is a JSON manifest that gives the length and digest of each layer's rules, which
//! follow one a line as `label`, a tab and JSON. A token names the digest of the manifest, so
//! signing costs the same however many rules there are.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use toolgate_matcher::Sieve;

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

fn lines(rules: &RuleSet) -> String {
    let line = |(_, rule): (_, &Arc<Rule>)| {
        let label = match (&rule.target, rule.target.tool()) {
            (Target::Pattern(pattern), _) => pattern.label(),
            (_, Some(tool)) => format!("{TOOL_LABEL}{tool}"),
            _ => String::new(),
        };
        format!("{label}\t{}\n", to_json(rule))
    };
    rules.iter().map(line).collect()
}

impl Policy {
    fn speaking_layers(&self) -> impl Iterator<Item = &Arc<Layer>> {
        let speaks = |layer: &&Arc<Layer>| {
            !layer.rules.is_empty()
                || !layer.mcp_tools.is_empty()
                || layer.settings != Settings::default()
        };
        self.layers().iter().filter(speaks)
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
        only_for: Option<&[SplitCall]>,
    ) -> Result<Self, Invalid> {
        let altered = || Invalid("the rule bundle is not the one that the token names".into());
        let (manifest, mut rest) = bundle
            .split_once('\n')
            .filter(|(manifest, _)| Digest::of(manifest) == digest)
            .ok_or_else(altered)?;
        let keeps = only_for.map(sieve);
        let mut layers = Vec::new();
        for Section { holder, settings, mcp_tools, digest, bytes } in
            from_json::<Vec<Section>>(manifest)?
        {
            let own;
            (own, rest) = rest
                .split_at_checked(bytes)
                .filter(|(own, _)| Digest::of(own) == digest)
                .ok_or_else(altered)?;
            let lines =
                own.split_terminator('\n').map(|line| line.split_once('\t').unwrap_or(("", line)));
            let wanted = lines.filter(|(label, _)| keeps.as_ref().is_none_or(|keeps| keeps(label)));
            let rules =
                wanted.map(|(_, json)| from_json::<Rule>(json)).collect::<Result<_, _>>()?;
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

fn sieve<'c>(calls: &'c [SplitCall]) -> impl Fn(&str) -> bool + 'c {
    let (mut sieve, mut tools) = (Sieve::default(), Vec::new());
    for SplitCall { call, parts, .. } in calls {
        parts.iter().for_each(|part| sieve.add(part));
        tools.push(call.tool.as_str());
        tools.extend(
            Reading::of(&call.tool)
                .into_iter()
                .flat_map(Reading::crossings)
                .map(|crossing| crossing.tool()),
        );
    }
    move |label| match label.strip_prefix(TOOL_LABEL) {
        Some(name) => tools.iter().any(|tool| tool.eq_ignore_ascii_case(name)),
        None => sieve.keeps(label),
    }
}
