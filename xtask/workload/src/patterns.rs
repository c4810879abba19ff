//! Seeded rules on arguments, and calls to judge under them.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use rand::prelude::*;
use serde_json::json;
use toolgate_domain::{Access, Call, Holder, Planned, RuleDraft, ScopePath};

use crate::organisation::Organisation;

const PROGRAMS: [&str; 10] =
    ["git", "npm", "cargo", "kubectl", "docker", "make", "go", "aws", "gh", "terraform"];

/// Half the patterns share ten programs; the rest have one each.
fn program(n: usize) -> String {
    let shared = PROGRAMS.get(n / 2 % PROGRAMS.len()).filter(|_| n.is_multiple_of(2));
    shared.map_or(format!("tool{n}"), |name| (*name).into())
}

/// Of each ten: five allowed commands, three denied ones, a denied path and an allowed host.
pub fn draft(n: usize) -> RuleDraft {
    let (one, program) = (|text| Some(vec![text]), program(n));
    let [allow, deny] = [Access::Allow, Access::Deny]
        .map(|access| RuleDraft { access: Some(access), ..RuleDraft::default() });
    match n % 10 {
        0..5 => RuleDraft {
            command: one(format!("{program} task{n} ...")),
            flags: vec!["-v".into(), "-n *".into()],
            ..allow
        },
        5..8 => RuleDraft { command: one(format!("{program} task{n} --force")), ..deny },
        8 => RuleDraft { read: one(format!("secret{n}/")), ..deny },
        _ => RuleDraft { url: one(format!("*.host{n}.example")), ..allow },
    }
}

/// One project five groups deep, with `count` patterns spread over the groups.
pub fn organisation(count: usize) -> Result<(Planned, ScopePath)> {
    let mut organisation = Organisation::new(1)?;
    let project = add(&mut organisation, count)?;
    Ok((organisation.finish()?.0, project))
}

/// Spreads them over the groups above the first project, which it gives.
pub fn add(organisation: &mut Organisation, count: usize) -> Result<ScopePath> {
    let project = organisation.projects.first().context("no project")?.clone();
    for (n, group) in (0..count).zip(
        project.lineage().skip(1).take(5).collect::<Vec<_>>().iter().flat_map(|g| [g; 10]).cycle(),
    ) {
        for rule in draft(n).build().map_err(|faults| anyhow!("{faults:?}"))? {
            organisation.plan.put_rule(&Holder::Scope(group.parse()?), Arc::new(rule))?;
        }
    }
    Ok(project)
}

/// The words of a command that one of the first `patterns` speaks to, or that comes close.
pub fn words(patterns: usize, rng: &mut StdRng) -> Vec<String> {
    let n = rng.random_range(0..patterns);
    let tails: [&[&str]; 5] =
        [&[], &["src/main.rs"], &["-v", "-n", "3"], &["origin", "--force"], &["secret8/key"]];
    let tail = tails.choose(rng).copied().unwrap_or_default().iter().map(|word| (*word).into());
    [program(n), format!("task{n}")].into_iter().chain(tail).collect()
}

pub fn placed(call: Call) -> Call {
    Call { cwd: Some("/home/dev/app".into()), home: Some("/home/dev".into()), ..call }
}

pub fn with_words(words: &[String]) -> Call {
    placed(Call::new("run_command", json!({ "program": words.first(), "args": words.get(1..) })))
}

pub fn simple_line(patterns: usize, rng: &mut StdRng) -> Call {
    placed(Call::shell(&words(patterns, rng).join(" ")))
}

pub fn compound_line(patterns: usize, rng: &mut StdRng) -> Call {
    let [first, second] = [(); 2].map(|()| words(patterns, rng).join(" "));
    placed(Call::shell(&format!(
        "cd web && {first} 2>&1 | tail -n 20; {second} \"$TARGET\" > out.log"
    )))
}
