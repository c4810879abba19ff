//! Seeded properties of patterns. `ROUNDS` chooses a longer run.
#![allow(clippy::unwrap_used)]

use std::sync::Arc;

use rand::prelude::*;
use toolgate_matcher::{
    ArgumentPattern, Kind, Lookup, Match, Part, Pattern, PatternSet, PatternSpec, Place, Sieve,
};

fn rounds(default: usize) -> usize {
    std::env::var("ROUNDS").map_or(default, |text| text.parse().unwrap())
}

fn some<'w>(words: &[&'w str], most: usize, rng: &mut StdRng) -> Vec<&'w str> {
    (0..rng.random_range(0..=most)).map(|_| *words.choose(rng).unwrap()).collect()
}

fn spec(kind: Kind, text: &str) -> PatternSpec {
    Pattern::new(kind, text).spec().clone()
}

/// Whether a word of a pattern, or an entry of `flags`, spells the flag out.
fn spells(written: &str, flag: &str) -> bool {
    let all_after = |start: &str, test: &dyn Fn(char) -> bool| {
        flag.strip_prefix(start).is_some_and(|rest| !rest.is_empty() && rest.chars().all(test))
    };
    match written {
        "-[ab]" => all_after("-", &|c| "ab".contains(c)),
        "-#" => all_after("-", &|c| c.is_ascii_digit()),
        "--x=*" => flag.starts_with("--x="),
        _ => written.replace(['\'', '\\'], "").split(' ').any(|word| word == flag),
    }
}

#[test]
fn no_allow_matches_a_flag_that_its_author_did_not_spell_out() {
    let pattern_words = [
        "a", "*", "...", "--", "-a", "--x=*", "?*", "[-a]*", "[!a]*", "*a", "-*", "--x*", "-?",
        "'-'*", "\\-*", "'*'", "--*=a", "-=*", "''*",
    ];
    let flags = [
        "-a", "-n *", "-[ab]", "-#", "--", "--x=*", "-*", "*", "-n ...", "-[a-z]", "--#", "-n -*",
        "-n ?*",
    ];
    let words = [
        "a", "b", "-", "--", "-a", "-b", "-ab", "-c", "-n", "-5", "--x", "--x=1", "--xy", "--y=a",
        "-=a", "*",
    ];
    let (rng, place) = (&mut StdRng::seed_from_u64(1), Place::new(None, None, None));
    let mut flags_matched = 0;
    for _ in 0..rounds(10_000) {
        let (written, optional) = (some(&pattern_words, 3, rng), some(&flags, 2, rng));
        let text = format!("p {}", written.join(" "));
        let pattern = Pattern::from(PatternSpec {
            flags: optional.iter().map(|flag| (*flag).into()).collect(),
            ..spec(Kind::Command, &text)
        });
        if pattern.check_allowing().is_err() {
            continue;
        }
        let stars_after_dashes = written
            .iter()
            .skip_while(|word| **word != "--")
            .filter(|word| word.trim_start_matches("''") == "*")
            .count();
        for _ in 0..40 {
            let command = [vec!["p"], some(&words, 3, rng)].concat();
            if !Part::of_words(&command, &place).iter().all(|part| pattern.allows(part)) {
                continue;
            }
            let is_unspelled = |word: &&&str| {
                word.starts_with('-')
                    && !written.iter().chain(&optional).any(|own| spells(own, word))
            };
            let unspelled = command.iter().filter(is_unspelled).count();
            let before_dashes =
                command.iter().take_while(|word| **word != "--").filter(is_unspelled).count();
            assert!(
                before_dashes == 0 && unspelled <= stars_after_dashes,
                "{text} {optional:?} took {command:?}"
            );
            flags_matched += command.iter().filter(|word| word.starts_with('-')).count();
        }
    }
    assert!(flags_matched > 500, "{flags_matched}");
}

#[test]
fn a_double_star_is_refused_wherever_it_is_written() {
    let (rng, pieces) =
        (&mut StdRng::seed_from_u64(2), ["a", " ", "/", ".", "-", "'", "*", "--x="]);
    for _ in 0..rounds(500) {
        let text =
            format!("{}**{}", some(&pieces, 4, rng).concat(), some(&pieces, 4, rng).concat());
        let list = || vec![text.clone()];
        let mut specs = Kind::ALL
            .map(|kind| [spec(kind, &text), PatternSpec { except: list(), ..spec(kind, "a") }])
            .concat();
        specs.push(PatternSpec { flags: list(), ..spec(Kind::Command, "a") });
        specs.push(PatternSpec { except_commands: list(), ..spec(Kind::Read, "a") });
        let mut errors: Vec<_> = specs
            .into_iter()
            .map(Pattern::from)
            .flat_map(|p| [p.check_allowing(), p.check_restricting()])
            .collect();
        errors.push(ArgumentPattern::new([("a".into(), list())], Vec::new()).map(drop));
        errors.push(ArgumentPattern::new([("a".into(), vec!["*".into()])], list()).map(drop));
        assert!(
            errors
                .into_iter()
                .all(|checked| checked.unwrap_err().message.contains("Write * for one word")),
            "{text}"
        );
    }
}

fn random_pattern(rng: &mut StdRng) -> Pattern {
    let kind = *Kind::ALL.choose(rng).unwrap();
    let text = match kind {
        Kind::Command => {
            let words = [
                "push", "a", "*", "...", "-f", "-rf", "--force", "--x=a*", "-delete", "+*",
                "*.pem", "~/a", "/", "dir/",
            ];
            [vec![*["git", "rm", "g*", "*", "/bin/Git"].choose(rng).unwrap()], some(&words, 3, rng)]
                .concat()
                .join(" ")
        }
        Kind::Url => [["a.com", "*.a.com", "*", "http://b.a.com:81"], ["", "/", "/x", "/x/y"]]
            .map(|of| *of.choose(rng).unwrap())
            .concat(),
        _ => {
            let start = ["", "", "./", "/", "~/", "../"].choose(rng).unwrap();
            format!(
                "{start}{}",
                some(&[".env*", "a", "*", "*.pem", "srv", "app", "Dir", ""], 3, rng).join("/")
            )
        }
    };
    Pattern::new(kind, &text)
}

fn random_parts(rng: &mut StdRng) -> Vec<Part> {
    let place = Place::new(
        rng.random_bool(0.8).then_some("/srv/app"),
        None,
        rng.random_bool(0.8).then_some("/home/dev"),
    );
    let words = [
        "git",
        "rm",
        "ssh",
        "sudo",
        "cd",
        "push",
        "a",
        "-f",
        "-fr",
        "-fa",
        "-fpush",
        "--fo",
        "--force",
        "--x=ab",
        "--x",
        "ab",
        "-delete",
        "+a",
        "k.pem",
        "$X",
        "\"$X\"",
        "p*",
        "~",
        "~/a",
        "/",
        "..",
        "dir",
        "DIR/a",
        ".env",
        ".e*",
        "../app/a",
        "/srv",
        "x=.env",
        "'git push'",
        ";",
        "&&",
        "<",
        ">",
        "{a,dir}",
        "$X/a",
        "*",
        "*.pem",
        "/s*",
        "/*/a",
        "~/*",
        "../*",
        "a/*/dir",
        "*e*",
        "/home",
        "/srv/a/x",
        "../../a",
    ];
    let url = [
        ["https://a.com", "HTTP://B.a.com.:81", "https://c.com\\@a.com", "x"],
        ["", "/x", "/X/y/z", "/x/..%2fy"],
    ];
    let mut parts = Part::of_shell_line(&some(&words, 6, rng).join(" "), &place);
    parts.push(Part::of_url(&url.map(|of| *of.choose(rng).unwrap()).concat()));
    parts.extend(Part::of_path(Kind::Read, words.choose(rng).unwrap(), rng.random(), &place));
    parts
}

#[test]
fn the_index_and_the_sieve_find_what_a_scan_finds() {
    let rng = &mut StdRng::seed_from_u64(3);
    let mut seen = [0; 3];
    for _ in 0..rounds(1500) {
        let patterns: Vec<_> = (0..4).map(|_| Arc::new(random_pattern(rng))).collect();
        let mut set = PatternSet::default();
        for pattern in patterns.iter().filter(|pattern| pattern.check_restricting().is_ok()) {
            set.insert(pattern.clone(), true, true, pattern.clone());
        }
        for part in (0..10).flat_map(|_| random_parts(rng)).collect::<Vec<_>>() {
            for (pattern, covered) in patterns
                .iter()
                .filter(|p| p.check_restricting().is_ok())
                .zip([true, false, false, false])
            {
                let is_it = |other: &Arc<Pattern>| Arc::ptr_eq(pattern, other);
                let mut indexed = Match::No;
                set.restricting(&Lookup::new(&part), covered, is_it, |_, answer| {
                    indexed = indexed.max(answer)
                });
                assert_eq!(
                    indexed,
                    pattern.restricts(&part, covered),
                    "{:?} on {part:?}",
                    pattern.spec()
                );
                assert_eq!(
                    set.allowing(&Lookup::new(&part), is_it).is_some(),
                    pattern.allows(&part),
                    "{:?} on {part:?}",
                    pattern.spec()
                );
                let mut sieve = Sieve::default();
                sieve.add(&part);
                let bears = indexed > Match::No || pattern.allows(&part);
                assert!(
                    !bears || sieve.keeps(&pattern.label()),
                    "{:?} on {part:?}",
                    pattern.spec()
                );
                seen.iter_mut()
                    .zip([Match::No, Match::Might, Match::Yes])
                    .for_each(|(count, answer)| *count += usize::from(answer == indexed));
            }
        }
    }
    assert!(seen.iter().all(|count| *count > 1000), "{seen:?}");
}
