//! `aiToolRules`, beside the same library returning constants.

use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use rand::prelude::*;
use toolgate_workload::measure::{heading, in_turns, row};
use toolgate_workload::organisation::Organisation;

use crate::client::{Connection, graphql, load};
use crate::server::{Running, Server, executable};

pub async fn run() -> Result<()> {
    let mut organisation = Organisation::new(10_000)?;
    organisation.add_tool_rules(100_000, &mut StdRng::seed_from_u64(1))?;
    let (planned, projects) = organisation.finish()?;
    let server = Server::start(&planned).await?;
    let fields = "id name actionType category source webAccess localAccess backgroundAccess";
    let query = |project| {
        graphql(
            &format!(
                r#"{{ aiToolRules(fullPath: "acme", projectPath: "{project}") {{ nodes {{ {fields} }} }} }}"#
            ),
            "run_command",
        )
    };
    let requests: Vec<_> = projects.iter().take(500).map(query).collect();

    let (first, file) =
        (requests.first().context("no projects")?, server.folder.path().join("answer"));
    let answer = Connection::open(&server.address).await?.send(first).await?;
    std::fs::write(&file, &answer)?;
    let (_constants, address) = Running::listening(
        Command::new(executable("toolgate-constants")?)
            .stdin(Stdio::from(std::fs::File::open(file)?)),
    )?;
    ensure!(Connection::open(&address).await?.send(first).await? == answer, "the answers differ");

    heading("Constants", "Toolgate");
    let time = async |address: &&String| Ok(load(address, 1, &requests).await?.micros);
    row("`aiToolRules`, the whole catalogue", in_turns(&[&address, &server.address], time).await?);
    Ok(())
}
