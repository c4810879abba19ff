//! Every labelled call, through `toolgate check` and over HTTP.

use serde_json::{Value, json};

use crate::server::{Home, finish, toolgate};

/// JSON strings and lists of them are also TOML.
fn policy_file(scope: &str, rules: &Value) -> String {
    let mut text = format!("scope = \"{scope}\"\n[settings]\nauto_mode = true\n");
    for rule in rules.as_array().unwrap() {
        text += "[[rule]]\n";
        text.extend(
            rule.as_object().unwrap().iter().map(|(key, value)| format!("{key} = {value}\n")),
        );
    }
    text
}

#[test]
fn each_gets_its_verdict_both_ways() {
    let cases: Vec<Value> =
        include_str!("../data/calls.jsonl").lines().map(|line| line.parse().unwrap()).collect();
    let home = Home::new();
    let write = |(n, case): (usize, &Value)| {
        home.write(&format!("{n}.toml"), &policy_file(&format!("g{n}"), &case["rules"]))
    };
    let files: Vec<String> = cases.iter().enumerate().map(write).collect();
    let server = home.serve(&["--database", "memory:", "--policy", &files.join(",")]);
    let agent = server.token("admin", "AGENT");

    let mut wrong = Vec::new();
    for (n, (case, file)) in cases.iter().zip(&files).enumerate() {
        let mode = case["mode"].as_str().unwrap();
        let checked = finish(
            toolgate().args(["check", "--policy", file, "--mode", mode, "--json"]),
            &case["call"].to_string(),
        );
        let offline: Value = checked.out.parse().unwrap();
        let session = server.open(&agent, json!({ "scope": format!("g{n}"), "mode": mode }));
        let mut online = server.decide(&agent, &session, case["call"].clone());
        assert!(online.as_object_mut().unwrap().remove("receipt").unwrap().is_string());
        assert_eq!(offline, online);
        if !case["expect"].as_array().unwrap().contains(&online["verdict"]) {
            wrong.push(format!("{case}\n  gave {online}"));
        }
    }
    assert!(cases.len() > 200 && wrong.is_empty(), "{}", wrong.join("\n"));
}
