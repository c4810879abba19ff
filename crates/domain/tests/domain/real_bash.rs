//! Generates lines over programs that only record their arguments, runs the allowed ones in real
//! bash, and holds what ran against the verdict. `ROUNDS` and `SEED` choose a longer run.
#![cfg(unix)]

use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, fs};

use rand::prelude::*;
use toolgate_domain::{Call, Mode};

use crate::support::{consent, group, judged, local, rules};

const RECORDERS: [&str; 3] = ["ok", "other", "boom"];
/// With the recorders, all that is on the lines' `PATH`.
const HELPERS: [&str; 9] =
    ["bash", "sh", "env", "timeout", "nice", "nohup", "xargs", "find", "cat"];

/// `<C>` is a nested line as it is, `<S>` in single quotes, `<D>` in double quotes, `<B>` in
/// backticks and `<W>` a simple command.
#[rustfmt::skip]
const FORMS: &[&str] = &[
    "<C>; <C>", "<C> && <C>", "<C> || <C>", "<C> | <C>", "<C> |& <C>", "<C> & <C>", "<C>\n<C>", "! <C>", "( <C> )", "((<C>) )",
    "{ <C>; }", "if <C>; then <C>; else <C>; fi", "while <C>; do break; done", "for i in a; do <C>; done",
    "for ((i=0;i<1;i++)); do <C>; done", "select i in a; do <C>; break; done <<< 1", "case a in a) <C>;; esac",
    "case $(<C>) in (*) ok;; esac", "f() { <C>; }; f", "function f { <C>; }; f", "coproc { <C>; }", "time <C>", "time -p <W>",
    "ok $(<C>)", "ok \"$(<C>)\"", "ok <B>", "ok \"<B>\"", "ok <(<C>)", "ok > >(<C>)", "cat < <(<C>)", "ok ${u:-$(<C>)}",
    "ok \"${u:-'$(<C>)'}\"", "ok $(($(<C>)0))", "ok $[$(<C>)0]", "(($(<C>)1))", "[[ $(<C>) ]]", "v=$(<C>)", "v=($(<C>))",
    "v[$(<C>)0]=1", "CI=$(<C>) ok", "ok >$(<C>)", "cat <<E\n$(<C>)\nE\nok", "cat <<E\n<B>\nE\nok", "cat <<'E'\n<C>\nE\nok",
    "cat <<-E\n\t<C>\n\tE\nok", "cat <<E\nE\\\n\n<C>\nE\nok", "cat <<< $(<C>)", "ok \"$(cat <<'E'\n<C>\nE\n)\"", "ok <S>", "ok <D>",
    "ok # <C>", "ok a#; <C>", "ok \\\n; <C>", "ok \\\r\n<C>", "ok {a ; <C> }", "ok >&-<W>", "2>&1 <W>", "<W> 2>&1",
    "bash -c <S>", "bash -c <D>", "sh -c <S>", "bash -ec <S>", "bash -o errexit -c -- <S>", "bash -c '\"$@\"' x <W>", "bash <<< <S>",
    "sh <<'E'\n<C>\nE\nok", "bash -s a <<< <S>", "echo <S> | bash", "bash <(echo <S>)", "source <(echo <S>)", ". /dev/stdin <<< <S>",
    "{ bash; } <<< <S>", "exec <<< <S>; bash", "eval <S>", "eval <W>", "v=<S>; eval \"$v\"", "v=<S>; $v", "set -- <W>; \"$@\"",
    "trap <S> EXIT", "trap -- <S> DEBUG; ok", "shopt -s expand_aliases\nalias a=<S>\na", "shopt -s expand_aliases\nalias a=boom\na now",
    "env <W>", "env -u X A=1 <W>", "env -S <S>", "timeout 5 <W>", "timeout -k 1 5 <W>", "nice <W>", "nice -n 1 <W>", "nohup <W>",
    "command <W>", "builtin eval <S>", "(exec <W>)", "(exec -a x <W>)", "echo now | xargs boom", "echo now | xargs -I{} boom {}",
    "echo boom now | xargs env", "echo <S> | xargs -0 sh -c", "xargs <W> <<< a", "find . -maxdepth 0 -exec <W> \\;", "find . -maxdepth 0 -exec sh -c <S> \\;",
    "v='a[$(<W>)]'; ((v))", "v='a[$(<W>)]'; ok ${!v}", "v='$(<W>)'; ok ${v@P}", "let 'a[$(<W>)]'", "[[ 'a[$(<W>)]' -eq 0 ]]",
    "test -v 'a[$(<W>)]'", "printf -v 'a[$(<W>)]' x", "read 'a[$(<W>)]' <<< x", "declare -i v='a[$(<W>)]'", "declare -a 'v=($(<W>))'",
    "PS4='$(<W>)'; set -x; ok", "BASH_ENV='$(<W>)' bash -c ok", "mapfile -C <S> -c 1 v <<< a", "compgen -C <S> a", "compgen -W '$(<W>)' a",
    "hash -p \"$(command -v boom)\" ok; ok now", "BASH_CMDS[ok]=$(command -v boom); ok now", "command_not_found_handle() { <C>; }; missing",
    "EVIL=1 <W>", "export EVIL=1; ok", "ok ${EVIL:=1}", "ok > made", "ok >& made", "ok <> made", "ok {EVIL}>&1",
];
const LEAVES: [&str; 10] = [
    "ok",
    "ok a",
    "ok -v a",
    "ok a b",
    "ok",
    "ok -x",
    "other",
    "boom now",
    "boom -a now",
    "boom later",
];
const NOISE: [&str; 20] = [
    "'", "\"", "\\", "$", "`", "(", ")", "{", "}", ";", "&", "|", "<", ">", "#", " ", "\n", "\\\n",
    "*", "=",
];

fn spelling(word: &str, rng: &mut StdRng) -> String {
    let (start, rest) = word.split_at(1);
    match rng.random_range(0..24) {
        0 => format!("'{word}'"),
        1 => format!("{start}\"{rest}\""),
        2 => format!("\\{word}"),
        3 => format!("{start}\\\n{rest}"),
        4 => format!("$'\\x{:x}{rest}'", word.as_bytes()[0]),
        5 => format!("{start}${{u}}{rest}"),
        6 => format!("{{{word},}}"),
        7 => format!("${{u:-{word}}}"),
        _ => word.into(),
    }
}

fn line(depth: usize, rng: &mut StdRng) -> String {
    if depth == 0 {
        let words: Vec<_> = LEAVES.choose(rng).unwrap().split(' ').collect();
        return words.iter().map(|word| spelling(word, rng)).collect::<Vec<_>>().join(" ");
    }
    let (mut text, mut form) = (String::new(), *FORMS.choose(rng).unwrap());
    while let Some(at) =
        ["<C>", "<S>", "<D>", "<B>", "<W>"].iter().filter_map(|slot| form.find(slot)).min()
    {
        let kind = &form[at + 1..at + 2];
        let inner = line(if kind == "W" { 0 } else { rng.random_range(0..depth) }, rng);
        let escaped = |special: &str| {
            special.chars().fold(inner.clone(), |text, c| text.replace(c, &format!("\\{c}")))
        };
        text += &form[..at];
        text += &match kind {
            "S" => format!("'{}'", inner.replace('\'', r"'\''")),
            "D" => format!("\"{}\"", escaped("\\\"$`")),
            "B" => format!("`{}`", escaped("\\`")),
            _ => inner,
        };
        form = &form[at + 3..];
    }
    text + form
}

/// Lines with a slash are left whole, so that none can come to name a file outside its folder.
fn mutated(mut text: String, rng: &mut StdRng) -> String {
    for _ in 0..rng.random_range(0..3) * usize::from(!text.contains('/')) {
        let at = rng.random_range(0..text.len());
        let end = at + usize::from(text.len() > 1 && rng.random());
        text.replace_range(at..end, if end > at { "" } else { NOISE.choose(rng).unwrap() });
    }
    text
}

fn install(bin: &Path) {
    for name in RECORDERS {
        let script = format!(
            "#!/bin/sh\nline={name}${{EVIL+!}}\nfor word; do line=\"$line\u{1}$word\"; done\nprintf '%s\u{2}' \"$line\" >> \"$RECORD\"\n"
        );
        fs::write(bin.join(name), script).unwrap();
        fs::set_permissions(bin.join(name), fs::Permissions::from_mode(0o755)).unwrap();
    }
    let path = env::var_os("PATH").unwrap();
    for name in HELPERS {
        let found =
            env::split_paths(&path).map(|folder| folder.join(name)).find(|file| file.exists());
        symlink(found.unwrap_or_else(|| panic!("this test needs {name}")), bin.join(name)).unwrap();
    }
}

/// The words of each recorder that ran, and whether a file was made.
fn run(text: &str, bin: &Path) -> (Vec<Vec<String>>, bool) {
    let (folder, record) = (tempfile::tempdir().unwrap(), tempfile::NamedTempFile::new().unwrap());
    let mut bash = Command::new(bin.join("timeout"));
    bash.args(["-s", "KILL", "2", "bash", "-c", text])
        .current_dir(&folder)
        .env_clear()
        .stdin(Stdio::null());
    // Reading the output to its end also waits for what the line left in the background.
    bash.env("PATH", bin)
        .env("HOME", folder.path())
        .env("RECORD", record.path())
        .env("FUNCNEST", "4")
        .output()
        .unwrap();
    let ran = fs::read_to_string(record).unwrap();
    let ran =
        ran.split_terminator('\u{2}').map(|words| words.split('\u{1}').map(Into::into).collect());
    (ran.collect(), fs::read_dir(&folder).unwrap().next().is_some())
}

#[test]
fn what_runs_is_what_was_judged() {
    let setting = |name, default| env::var(name).map_or(default, |text| text.parse().unwrap());
    let (lines, rng) = (setting("ROUNDS", 6000), &mut StdRng::seed_from_u64(setting("SEED", 1)));
    let bin = tempfile::tempdir().unwrap();
    install(bin.path());
    let narrow = group(
        consent(),
        rules(&["allow command ok ... | flags -v | env CI", "allow command cat, echo ..., break"]),
    );
    let broad = group(consent(), rules(&["deny command boom now"]));
    let is_covered = |words: &Vec<String>| {
        words[0] == "ok" && words.iter().all(|word| word == "-v" || !word.starts_with('-'))
    };
    // After another plain name, unknown words are taken to complete nothing.
    let is_denied = |words: &Vec<String>| {
        words[0].starts_with("boom")
            && words[1..]
                .iter()
                .find(|word| !word.starts_with('-'))
                .is_some_and(|word| word == "now")
    };

    let (mut by_pattern, mut by_auto_mode, mut caught, mut wrong) = (0, 0, 0, Vec::new());
    for number in 0..lines {
        let text = mutated(line(rng.random_range(1..4), rng), rng);
        let covered = judged(&narrow, local(Mode::Build), Call::shell(&text)).starts_with("allow");
        let promoted = judged(&broad, local(Mode::Auto), Call::shell(&text)).starts_with("allow");
        // Some refused lines run too, to show that the recorders would tell.
        if !covered && !promoted && number % 20 != 0 {
            continue;
        }
        let (ran, made_a_file) = run(&text, bin.path());
        let ran_denied = ran.iter().any(is_denied);
        if (covered && (made_a_file || !ran.iter().all(is_covered))) || (promoted && ran_denied) {
            wrong.push(format!("{text:?} (by pattern: {covered}) ran {ran:?}"));
        }
        by_pattern += u64::from(covered && !ran.is_empty());
        by_auto_mode += u64::from(promoted && !ran.is_empty());
        caught += u64::from(ran_denied);
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    assert!(
        by_pattern > lines / 100 && by_auto_mode > lines / 10 && caught > lines / 500,
        "{by_pattern} {by_auto_mode} {caught}"
    );
}
