//! The rules that keep an agent from undoing its own enforcement. No policy can lift them.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use toolgate_client::{Folders, real_path};
use toolgate_domain::matcher::{Kind, PatternSpec};
use toolgate_domain::{Access, Accesses, Holder, Layer, Rule, Target};

use crate::Agent;

/// Those of our commands that approve, administer or reconfigure.
const COMMANDS: [&str; 11] = [
    "toolgate approvals",
    "toolgate login",
    "toolgate logout",
    "toolgate install",
    "toolgate uninstall",
    "toolgate admin-token",
    "toolgate apply",
    "toolgate rollback",
    "toolgate tools",
    "toolgate audit",
    "toolgate-hook",
];
/// Commands that may name a settings file, since they cannot change it.
const VIEWERS: [&str; 10] = [
    "cat ...",
    "head ...",
    "tail ...",
    "ls ...",
    "wc ...",
    "jq ...",
    "grep ...",
    "test ...",
    "git add ...",
    "git diff ...",
];
const VIEWER_FLAGS: [&str; 4] = ["-[aefhilnr]", "-n *", "-#", "--"];

fn deny(kind: Kind, text: &str, except_commands: &[&str], reason: &str) -> Rule {
    let list = |texts: &[&str]| texts.iter().map(|text| (*text).into()).collect();
    let flags = if except_commands.is_empty() { Vec::new() } else { list(&VIEWER_FLAGS) };
    let spec = PatternSpec {
        kind,
        text: text.into(),
        flags,
        env: Vec::new(),
        except: if kind == Kind::Command { list(&["toolgate * --help"]) } else { Vec::new() },
        except_commands: list(except_commands),
    };
    Rule {
        reason: Some(reason.into()),
        ..Rule::new(Target::Pattern(Arc::new(spec.into())), Accesses::everywhere(Access::Deny))
    }
}

/// The path as a pattern, and as it really is if that differs. `?` stands for what a pattern cannot hold.
fn spellings(path: PathBuf) -> impl Iterator<Item = String> {
    let real = real_path(&path).filter(|real| *real != path);
    let is_plain = |c: char| c.is_alphanumeric() || "/._- +@".contains(c);
    [path]
        .into_iter()
        .chain(real)
        .map(move |path| path.to_string_lossy().replace(|c| !is_plain(c), "?"))
}

/// Rules on commands are left out unless the call runs one.
pub fn layer(agent: Agent, folders: &Folders, runs_commands: bool) -> Layer {
    let mut rules = Vec::new();
    let private = "Agents may not touch Toolgate's credentials or state.";
    for path in [&folders.config, &folders.state, &folders.server_data]
        .into_iter()
        .cloned()
        .flat_map(spellings)
    {
        rules.extend([Kind::Read, Kind::Write].map(|kind| deny(kind, &path, &[], private)));
    }

    // A server's data folder can be anywhere.
    rules.push(deny(Kind::Read, "admin-token", &[], private));

    let own = agent.folder(&folders.home);
    let managed = [agent.managed_folder(), Path::new(Folders::MANAGED)]
        .map(|path| path.to_string_lossy().into_owned());
    let paths = agent
        .hook_files()
        .iter()
        .map(|name| own.join(name))
        .chain(std::env::current_exe())
        .flat_map(spellings);
    let fixed = "Agents may not change their own hooks. Ask the user to make the change.";
    for path in
        paths.chain(managed).chain(agent.project_hook_files().iter().map(|path| (*path).into()))
    {
        rules.push(deny(Kind::Write, &path, &VIEWERS, fixed));
        // A write rule spares a command that an allow covers, such as `rm` or `cp`. A read rule does not.
        rules.extend(runs_commands.then(|| deny(Kind::Read, &path, &VIEWERS, fixed)));
    }

    let human = "Only a person may approve calls or administer Toolgate.";
    rules.extend(
        COMMANDS
            .iter()
            .filter(|_| runs_commands)
            .map(|command| deny(Kind::Command, command, &[], human)),
    );
    Layer { rules: rules.into_iter().collect(), ..Layer::new(Holder::Enforcer) }
}
