//! The commands on policy files that need no server.

use serde_json::{Value, json};

use crate::server::{Home, example, finish, has, shell, toolgate};

fn json_of(arguments: &[&str]) -> (i32, Value) {
    let done = finish(toolgate().args(arguments).arg("--json"), "");
    (done.code, done.out.parse().unwrap_or_else(|_| done.err.into()))
}

/// The import's status, what it left out, and the verdict on each call.
fn imported(permissions: Value, calls: &[Value]) -> (i32, String, String) {
    let home = Home::new();
    let settings = home.write(
        "settings.json",
        &format!("\u{feff}// Ours\r\n{}", json!({ "permissions": permissions })),
    );
    let (code, import) = json_of(&["import", "--scope", "acme", &settings]);
    let policy = home.write("p.toml", import["text"].as_str().unwrap());
    let placed = |call: &Value| json!({ "tool": call["tool"], "arguments": call["arguments"], "cwd": "/home/dev/app", "home": "/home/dev" });
    let input: String = calls.iter().map(|call| format!("{}\n", placed(call))).collect();
    let checked = finish(toolgate().args(["check", "--json", "--policy", &policy]), &input);
    let words = |list: Vec<Value>, key: &str| {
        list.iter().map(|it| it[key].as_str().unwrap()).collect::<Vec<_>>().join(" ")
    };
    (
        code,
        words(import["left_out"].as_array().unwrap().clone(), "entry"),
        words(checked.out.lines().map(|line| line.parse().unwrap()).collect(), "verdict"),
    )
}

fn read(path: &str) -> Value {
    json!({ "tool": "read_file", "arguments": { "file_path": path } })
}

fn tool(name: &str) -> Value {
    json!({ "tool": name, "arguments": {} })
}

#[test]
fn an_import_carries_over_commands_paths_and_tools() {
    for (list, entry, hit, miss) in [
        ("allow", "Bash(npm run test:*)", shell("npm run test api"), shell("npm run testing")),
        ("allow", "Bash(git status)", shell("git status"), shell("git status src")),
        (
            "allow",
            "Bash(git commit -m *)",
            shell("git commit -m 'a b'"),
            shell("git commit -m a --amend"),
        ),
        ("allow", "Bash(go test ./...)", shell("go test ./..."), shell("go test x")),
        ("allow", "Bash(echo ...)", shell("echo ..."), shell("echo a")),
        ("allow", "Bash(cat a?)", shell("cat 'a?'"), shell("cat ab")),
        ("allow", "Read(docs/**)", read("docs/a/b.md"), read("src/docs/b.md")),
        ("allow", "Read(//etc/hosts)", read("/etc/hosts"), read("etc/hosts")),
        ("allow", "Read(src/**/*.ts)", read("src/a.ts"), read("a.ts")),
        ("allow", "mcp__git__log", tool("mcp__git__log"), tool("mcp__git__push")),
        ("deny", "Bash(rm -rf:*)", shell("rm -rf a"), shell("rm a")),
        ("deny", "Bash(git * main)", shell("git push origin main"), shell("git push")),
        (
            "deny",
            "Bash(psql * DROP *)",
            shell("psql -c 'a; DROP TABLE b'"),
            shell("psql -c DROPPED"),
        ),
        (
            "deny",
            "Read(./.env)",
            json!({ "tool": "edit_file", "arguments": { "file_path": ".env" } }),
            read("a/.env"),
        ),
        ("deny", "Read(src/**/*.key)", read("src/a/b/c.key"), read("src/a.rs")),
        ("deny", "Read(**/secrets/**)", read("a/secrets/b/c"), read("a/b")),
        ("deny", "Read(~/.ssh/**)", read("/home/dev/.ssh/id"), read("/home/dev/a")),
        ("deny", "Read(/etc/passwd)", read("/etc/passwd"), read("/etc/hosts")),
        ("deny", "Write(dist/*)", shell("echo > dist/a"), shell("echo > a")),
        ("deny", "mcp__db__*", tool("mcp__db__drop"), tool("mcp__git__log")),
        ("deny", " webfetch ", tool("fetch_url"), tool("web_search")),
    ] {
        assert_eq!(
            imported(json!({ list: [entry] }), &[hit, miss]),
            (0, String::new(), format!("{list} ask")),
            "{entry}"
        );
    }
}

#[test]
fn an_import_drops_the_allows_that_a_lost_or_stronger_restriction_held_back() {
    let calls = [shell("curl a"), shell("ls"), read("a.md")];
    let allow = json!(["Bash(curl:*)", "Bash(ls)", "Read(*.md)"]);
    for (list, entry, code, verdicts) in [
        ("deny", "Bash(curl * | sh)", 3, "ask allow allow"),
        ("deny", "Bash(*--force*)", 3, "ask ask allow"),
        ("deny", "Bash(curl", 3, "ask ask allow"),
        ("deny", "Read(../a)", 3, "allow allow ask"),
        ("deny", "*", 3, "ask ask ask"),
        ("ask", "Bash", 0, "ask ask allow"),
        ("deny", "Bash(> /dev/sda*)", 3, "allow allow allow"),
    ] {
        let (status, _, got) = imported(json!({ "allow": allow, list: [entry] }), &calls);
        assert_eq!((status, got.as_str()), (code, verdicts), "{entry}");
    }
    let write =
        json!({ "tool": "create_file_with_contents", "arguments": { "file_path": "src/a" } });
    let beaten =
        json!({ "allow": ["mcp__a__b", "mcp__c", "Edit(src/**)"], "ask": ["mcp__*", "Write"] });
    assert_eq!(imported(beaten, &[tool("mcp__a__b"), tool("mcp__c__d"), write]).2, "ask ask ask");
    let odd = json!({ "allow": ["Write(src/**)", "NotebookEdit", "Read(/a.md)", "Bash(a && ls)"], "defaultMode": "plan" });
    let (_, left_out, verdicts) = imported(odd, &calls);
    assert_eq!(
        [left_out, verdicts],
        ["defaultMode Write(src/**) NotebookEdit Read(/a.md) Bash(a && ls)", "ask ask ask"]
    );
}

#[test]
fn the_backstop_denies_no_more_than_the_policy() {
    let (_, native) = json_of(&["backstop", &example("starter.toml")]);
    let denies = &native["settings"]["permissions"]["deny"];
    assert!(
        ["Read(//**/.env)", "Bash(git push -f *)"].iter().all(|entry| has(denies, entry)),
        "{denies}"
    );
    assert!(!denies.to_string().contains(".env.*") && !denies.to_string().contains("reset"));
    assert!(native["left_out"].to_string().contains(".env.*"));
}

#[test]
fn presets_pass_their_tests_with_no_warning() {
    let home = Home::new();
    for preset in json_of(&["preset"]).1.as_array().unwrap() {
        let file = json_of(&["preset", preset["name"].as_str().unwrap()]).1;
        let (code, outcome) =
            json_of(&["test", &home.write("p.toml", file["text"].as_str().unwrap())]);
        assert_eq!((code, &outcome["warnings"]), (0, &json!([])), "{preset} {outcome}");
    }
}

#[test]
fn misleading_rules_get_a_warning_at_their_line() {
    let home = Home::new();
    let above = home.write("a.toml", "scope = 'acme'\n[[rule]]\ncommand = 'git push'\naccess = 'deny'\n[[rule]]\nserver = 'db'\naccess = 'deny'");
    for (rule, words) in [
        (
            "command = 'git push origin *'",
            "is overridden by the deny on command `git push` in acme",
        ),
        ("tool = 'mcp__db__query'", "is overridden"),
        ("command = 'python3.12 ...'", "any code"),
        ("command = 'uv run *'", "any code"),
        ("command = 'time make'", "does not match even its own text"),
        ("command = 'git log:*'", "Claude Code"),
        ("url = 'a.example'\nexpires_at = 2001-01-01T00:00:00Z", "has expired"),
        ("command = ['python -m pytest ...', 'npm run test:*', 'git pull']", ""),
    ] {
        let file = home
            .write("b.toml", &format!("scope = 'acme/team'\n[[rule]]\n{rule}\naccess = 'allow'"));
        let warnings = json_of(&["test", &above, &file]).1["warnings"].take();
        let is_right = if words.is_empty() {
            warnings == json!([])
        } else {
            warnings[0]["line"] == 3 && warnings.to_string().contains(words)
        };
        assert!(is_right, "{rule} {warnings}");
    }
}

#[test]
fn every_command_has_an_example_json_and_completion() {
    let help = |arguments: &[&str]| finish(toolgate().args(arguments), "").out;
    let (all, script) = (help(&["--help"]), help(&["completions", "bash"]));
    let listed =
        all.lines().skip_while(|line| *line != "Commands:").take_while(|line| !line.is_empty());
    let names: Vec<_> = listed
        .filter_map(|line| line.strip_prefix("  ")?.split(' ').next())
        .filter(|name| !["", "help"].contains(name))
        .collect();
    for name in &names {
        let text = help(&[name, "--help"]);
        assert!(
            text.contains("Example") && script.contains(&format!("toolgate,{name})")),
            "{name}"
        );
        assert!(
            text.contains("--json") || ["serve", "mcp", "completions"].contains(name),
            "{name}"
        );
    }
    assert!(names.contains(&"replay"));
}
