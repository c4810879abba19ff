//! Holds the crates to the dependencies that `docs/architecture.md` gives them.

use anyhow::{Result, ensure};
use cargo_metadata::{DependencyKind, MetadataCommand};

/// Each crate, and which of ours it may depend on. `app` may depend on any.
const ARROWS: &[(&str, &[&str])] = &[
    ("matcher", &[]),
    ("domain", &["matcher"]),
    ("seal", &["ports"]),
    ("audit", &["domain", "enforcer"]),
    ("oidc", &["domain", "ports"]),
    ("console", &["domain", "service", "http", "policy-file"]),
    ("enforcer", &["domain"]),
    ("client", &["domain", "enforcer"]),
    ("hook", &["domain", "enforcer", "client"]),
    ("cli", &["domain", "policy-file", "enforcer", "client", "hook", "mcp", "audit"]),
    ("mcp", &["domain", "enforcer", "client"]),
    ("ports", &["domain"]),
    ("service", &["domain", "ports"]),
    ("memory", &["domain", "ports"]),
    ("sql", &["domain", "ports"]),
    ("sqlite", &["ports", "sql"]),
    ("postgres", &["ports", "sql"]),
    ("jwt", &["domain", "ports"]),
    ("http", &["domain", "service"]),
    ("rest", &["domain", "service", "http", "policy-file"]),
    ("graphql", &["domain", "service", "http"]),
    ("policy-file", &["domain"]),
];

/// Frameworks, and the only crates that may use them.
const FRAMEWORKS: &[(&str, &[&str])] = &[
    ("sqlx", &["sql", "sqlite", "postgres"]),
    ("axum", &["http", "rest", "graphql", "console"]),
    ("async-graphql", &["graphql"]),
    ("tokio", &["service", "sql", "http", "oidc"]),
];

pub fn check() -> Result<()> {
    let mut faults = Vec::new();
    for package in MetadataCommand::new().no_deps().exec()?.packages {
        let name = package.name.strip_prefix("toolgate-").filter(|name| *name != "app");
        let Some(name) = name.filter(|_| package.publish.is_none()) else { continue };
        let used = package.dependencies.iter().filter(|used| used.kind == DependencyKind::Normal);
        let forbidden = used.filter(|used| !may_use(name, &used.name));
        faults.extend(
            forbidden.map(|used| format!("{} must not depend on {}", package.name, used.name)),
        );
    }
    ensure!(faults.is_empty(), "{}\nSee docs/architecture.md.", faults.join("\n"));
    Ok(())
}

fn may_use(name: &str, dependency: &str) -> bool {
    match dependency.strip_prefix("toolgate-") {
        Some(ours) => ARROWS.iter().any(|(from, to)| *from == name && to.contains(&ours)),
        None => FRAMEWORKS
            .iter()
            .all(|(framework, users)| *framework != dependency || users.contains(&name)),
    }
}

#[test]
fn arrows_point_one_way() {
    assert!(may_use("ports", "toolgate-domain") && may_use("domain", "serde"));
    assert!(!may_use("domain", "toolgate-ports") && !may_use("graphql", "sqlx"));
    assert!(!may_use("unlisted", "toolgate-domain"));
}
