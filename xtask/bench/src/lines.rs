//! Long and awkward shell lines, in process, as the number of patterns grows.

use anyhow::Result;
use rand::prelude::*;
use toolgate_domain::{Approvals, Call, Policy};
use toolgate_workload::encoding::context;
use toolgate_workload::measure::{each, heading, in_turns, row};
use toolgate_workload::patterns::{self, compound_line, placed};

pub async fn run() -> Result<()> {
    let policy = |count| {
        patterns::organisation(count).map(|(planned, project)| planned.world.policy(&project, None))
    };
    let (policies, context, rng) =
        ([policy(100)?, policy(100_000)?], context(), &mut StdRng::seed_from_u64(1));
    let line = |text: String| vec![placed(Call::shell(&text))];
    heading("100 patterns", "100,000 patterns");
    for (work, calls) in [
        ("A line of five parts", (0..5000).map(|_| compound_line(100, rng)).collect()),
        ("1,600 commands", line("git task0; ".repeat(1600))),
        ("16,000 commands, the most that are read", line("git task0; ".repeat(16_000))),
        (
            "Nesting 5,000 deep, which is past the limit",
            line(format!("{}git{}", "\"$(".repeat(5000), ")\"".repeat(5000))),
        ),
    ] {
        let time = async |policy: &Policy| {
            Ok(each(&calls, |call| {
                policy.judge(&call.split(), &context, &Approvals::default()).ruling.verdict
            }))
        };
        row(work, in_turns(&policies, time).await?);
    }
    Ok(())
}
