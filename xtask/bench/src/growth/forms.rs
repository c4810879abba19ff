//! The console's forms, and its exports.

use std::cell::Cell;
use std::time::Instant;

use anyhow::{Context, Result};
use toolgate_workload::measure::{heading, median, micros_since, rounds, row};

use super::Size;
use crate::client::{Connection, form, get, load};

/// In order, with `$n` new each round: a route, and its fields. A field with no value takes the one
/// that the route's own page gives it.
const FORMS: &str = "
    /patterns/try?scope=acme line=git+task0+-v+%26%26+cat+secret8/key
    /patterns/check?scope=acme kind=command&access=deny&texts=form$n
    /patterns/edit?scope=acme kind=command&access=deny&texts=form$n
    /patterns?scope=acme&search=form$n id&was
    /rules?scope=acme set+local+mcp__e__t$n=deny
    /mcp?scope=acme tool=mcp__f__t$n
    /scopes?scope=acme kind=group&name=f$n
    /settings?scope=acme/f$n was&section=oversight&record_arguments=true
    /presets/review?scope=acme/f$n&preset=protect-secrets was
    /users? username=form$n
    /members?scope=acme username=form$n&role=member
    /tokens?user=form$n name=laptop&surface=local";

async fn filled(connection: &mut Connection, route: &str, fields: &str) -> Result<String> {
    let mut whole = Vec::new();
    for field in fields.split('&') {
        if field.contains('=') {
            whole.push(field.to_owned());
        } else {
            let page = connection.send(&get(route, "Sign out")).await?;
            let (_, rest) =
                page.split_once(&format!(r#"name="{field}" value=""#)).context("no such field")?;
            whole.push(format!("{field}={}", rest.split('"').next().unwrap_or_default()));
        }
    }
    Ok(whole.join("&"))
}

pub async fn run(sizes: &[Size; 2]) -> Result<()> {
    let lines = || FORMS.lines().filter_map(|line| line.trim().split_once(' '));
    let n = Cell::new(0);
    let round = async |size: &Size| {
        let (mut connection, mut times) =
            (Connection::open(&size.server.address).await?, Vec::new());
        let n = n.replace(n.get() + 1).to_string();
        for (route, fields) in lines() {
            let route = route.replace("$n", &n);
            let request =
                form(&route, &filled(&mut connection, &route, &fields.replace("$n", &n)).await?);
            let started = Instant::now();
            connection.send(&request).await?;
            times.push(micros_since(started));
        }
        Ok(times)
    };
    let samples = rounds(sizes, round).await?;
    heading("Usual", "Ten times");
    for (at, (route, _)) in lines().enumerate() {
        let times = samples.each_ref().map(|rounds| {
            median(rounds.iter().filter_map(|times| times.get(at).copied()).collect())
        });
        row(&format!("`POST {}`", route.split('?').next().unwrap_or(route)), times);
    }
    let [usual, large] = sizes;
    for (file, expect) in [("/audit.csv", "rule.created"), ("/receipts.csv", "run_command")] {
        let request = [get(&format!("{file}?scope=acme"), expect)];
        let time =
            async |size: &Size| anyhow::Ok(load(&size.server.address, 1, &request).await?.micros);
        row(&format!("`{file}`"), [time(usual).await?, time(large).await?]);
    }
    Ok(())
}
