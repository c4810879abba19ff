//! Verdicts in one process: ours, Cedar's and regorus's, on the same rules and calls.

mod cedar;
mod rego;

use anyhow::{Context as _, Result, ensure};
use rand::prelude::*;
use serde_json::json;
use toolgate_domain::{Approvals, Call, Verdict, catalogue};
use toolgate_workload::encoding::{self, CommandTables, Words};
use toolgate_workload::measure::{ROUNDS, each, median, shown};
use toolgate_workload::organisation::Organisation;
use toolgate_workload::patterns::{self, placed};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const CALLS: usize = 10_000;

/// One round: microseconds for each call, and the verdicts.
type Side<'s> = Box<dyn Fn() -> Result<(f64, Vec<Verdict>)> + 's>;

/// Times `decide` over inputs that are already in its own form.
fn round<I>(
    inputs: &[I],
    mut decide: impl FnMut(&I) -> Result<Verdict>,
) -> Result<(f64, Vec<Verdict>)> {
    let mut verdicts = Vec::with_capacity(inputs.len());
    let micros = each(inputs, |input| verdicts.extend(decide(input).ok()));
    ensure!(
        verdicts.len() == inputs.len(),
        "{:?}",
        inputs.iter().find_map(|input| decide(input).err())
    );
    Ok((micros, verdicts))
}

/// Each side's median time. All must give the same verdicts, of all three kinds.
fn compare<const N: usize>(sides: [Side; N]) -> Result<[f64; N]> {
    let (mut samples, mut agreed) = ([const { Vec::new() }; N], None);
    for _ in 0..ROUNDS {
        for (number, (side, samples)) in sides.iter().zip(&mut samples).enumerate() {
            let (micros, verdicts) = side()?;
            ensure!(
                Verdict::ALL.iter().all(|verdict| verdicts.contains(verdict)),
                "the workload lacks a verdict"
            );
            ensure!(
                *agreed.get_or_insert_with(|| verdicts.clone()) == verdicts,
                "side {number} gives other verdicts"
            );
            samples.push(micros);
        }
    }
    Ok(samples.map(median))
}

fn row(work: &str, ours: f64, cedar: f64, regorus: f64) {
    println!(
        "| {work} | {} | {} | {} | {:.1} |",
        shown(ours),
        shown(cedar),
        shown(regorus),
        cedar.min(regorus) / ours
    );
}

fn tools(rng: &mut StdRng) -> Result<()> {
    let mut organisation = Organisation::new(1000)?;
    organisation.add_tool_rules(10_000, rng)?;
    let (planned, projects) = organisation.finish()?;
    let (world, context) = (&planned.world, encoding::context());
    let policies: Vec<_> =
        projects.iter().map(|project| (project, world.policy(project, None))).collect();
    let calls = (0..CALLS)
        .map(|_| policies.choose(rng).zip(catalogue::built_in().choose(rng).map(|tool| tool.name)));
    let calls: Vec<_> = calls.collect::<Option<_>>().context("there are no calls")?;

    let inputs: Vec<_> = calls
        .iter()
        .map(|((project, _), tool)| json!({ "chain": encoding::chain(project), "tool": tool }))
        .collect();
    let [interpreted, compiled] =
        rego::sides(encoding::TOOL_REGO, &encoding::tool_data(world), &inputs)?;
    let [ours, cedar, interpreted, compiled] = compare([
        Box::new(|| {
            round(&calls, |((_, policy), tool)| Ok(policy.resolve(tool, &context).verdict))
        }),
        cedar::tools(
            world,
            &projects,
            calls.iter().map(|((project, _), tool)| (project.as_str(), *tool)),
        )?,
        interpreted,
        compiled,
    ])?;
    row("One tool's verdict, 5 groups deep", ours, cedar, interpreted.min(compiled));
    Ok(())
}

fn commands(count: usize, rng: &mut StdRng) -> Result<()> {
    let (planned, project) = patterns::organisation(count)?;
    let (policy, context, approvals) =
        (planned.world.policy(&project, None), encoding::context(), Approvals::default());
    let tables = CommandTables::of(&policy);
    let commands: Vec<_> = (0..CALLS).map(|_| patterns::words(count, rng)).collect();
    let split: Vec<_> = commands.iter().map(|words| patterns::with_words(words)).collect();
    let lines: Vec<_> =
        commands.iter().map(|words| placed(Call::shell(&words.join(" ")))).collect();
    let sorted: Vec<_> = commands.iter().map(|words| Words::of(words)).collect();

    let [interpreted, compiled] = rego::sides(
        encoding::COMMAND_REGO,
        &tables.data(),
        &sorted.iter().map(Words::input).collect::<Vec<_>>(),
    )?;
    let [on_words, on_line, cedar, interpreted, compiled] = compare([
        // Split afresh, since a part keeps what it works out while it is judged.
        Box::new(|| {
            round(&split.iter().map(Call::split).collect::<Vec<_>>(), |call| {
                Ok(policy.judge(call, &context, &approvals).ruling.verdict)
            })
        }),
        Box::new(|| {
            round(&lines, |call| {
                Ok(policy.judge(&call.split(), &context, &approvals).ruling.verdict)
            })
        }),
        cedar::commands(&tables, &sorted)?,
        interpreted,
        compiled,
    ])?;
    for (work, ours) in
        [("A split command", on_words), ("A raw line (the peers get it split)", on_line)]
    {
        row(&format!("{work}, {count} patterns"), ours, cedar, interpreted.min(compiled));
    }
    Ok(())
}

fn main() -> Result<()> {
    let rng = &mut StdRng::seed_from_u64(1);
    println!(
        "\n| In process | Toolgate | Cedar | regorus | Times the faster |\n|---|---|---|---|---|"
    );
    tools(rng)?;
    [100, 10_000, 100_000].into_iter().try_for_each(|count| commands(count, rng))
}
