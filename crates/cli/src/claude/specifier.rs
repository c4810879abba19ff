//! What stands in a Claude Code rule's brackets, as our patterns. An allow comes out as narrow or
//! narrower, and a restriction as broad or broader.

pub type Translated = Result<Vec<String>, &'static str>;

/// The command without its open end, and whether it had one.
fn prefix(text: &str) -> (&str, bool) {
    text.strip_suffix(":*")
        .or(text.strip_suffix(" *"))
        .map_or((text, false), |start| (start.trim_end(), true))
}

pub fn command(text: &str, allows: bool) -> Translated {
    let (text, is_open) = prefix(text);
    let whole = if is_open { format!("{text} *") } else { text.into() };
    if text.contains(|c| "|&;<>()`$\\\n{}#".contains(c)) {
        return Err("it holds shell syntax, and a pattern is for the words of one command");
    } else if text.contains(['\'', '"']) && text.contains(['*', '?', '[']) {
        return Err("it mixes quotes and wildcards");
    } else if text.contains(['\'', '"']) {
        return Ok(vec![format!("{text}{}", if is_open && allows { " ..." } else { "" })]);
    }
    let mut words = Vec::new();
    for (index, word) in text.split_whitespace().enumerate() {
        let stem = word.trim_end_matches('*');
        match (allows, word) {
            _ if index == 0 && (word.starts_with('*') || word.contains('=')) => {
                return Err("it does not start with a program's name");
            }
            _ if word == "..." || (word.contains(['?', '[']) && !word.contains('*')) => {
                words.push(format!("'{word}'"))
            }
            _ if word.contains(['?', '[']) => return Err("it mixes * with a literal ? or ["),
            (false, _) if stem.is_empty() => {}
            (false, _) if stem.trim_start_matches('*').contains('*') => {
                return Err("a * inside a word can span several words");
            }
            (true, _)
                if stem != word
                    && (index == 0 || word.starts_with('-'))
                    && !stem.ends_with('=') =>
            {
                words.push(stem.into())
            }
            _ => words.push(word.replace("**", "*")),
        }
    }
    words.extend(
        (allows
            && (is_open
                || (text.ends_with('*') && !words.last().is_some_and(|it| it.ends_with('*')))))
        .then(|| "...".into()),
    );
    // Their * also reaches into quoted text, where all that follows it is one word.
    let inner = whole.split_once(" *").filter(|(_, rest)| {
        !allows && !rest.trim_matches(['*', ' ']).is_empty() && rest.contains(' ')
    });
    let in_one_word = inner.map(|(head, rest)| {
        let pieces: Vec<_> = rest
            .split('*')
            .filter(|piece| !piece.is_empty())
            .map(|piece| format!("'{piece}'"))
            .collect();
        format!("{head} *{}{}", pieces.join("*"), if rest.ends_with('*') { "*" } else { "" })
    });
    Ok([words.join(" ")].into_iter().chain(in_one_word).collect())
}

/// `in_project` says that a leading slash means the project's root.
pub fn path(text: &str, allows: bool, in_project: bool) -> Translated {
    if text.contains(['\\', '{', '$']) || text.split('/').any(|segment| segment == "..") {
        return Err("it holds a backslash, a brace, a variable or `..`");
    }
    let (roots, rest) = match ["//", "~/", "./", "/"]
        .into_iter()
        .find_map(|root| Some((root, text.strip_prefix(root)?)))
    {
        Some(("//", rest)) => (vec!["/"], rest),
        Some(("/", rest)) if in_project => (vec!["./"], rest),
        Some(("/", _)) if allows => {
            return Err(
                "a leading / is relative to the settings file; write // for the root, or ./ for the project",
            );
        }
        Some(("/", rest)) => (vec!["./", "/", "~/.claude/"], rest),
        Some((root, rest)) => (vec![root], rest),
        None => (vec![""], text),
    };
    let segments: Vec<_> = rest.split('/').filter(|segment| !segment.is_empty()).collect();
    let is_folder = rest.ends_with('/') || segments.last().is_none_or(|last| *last == "**");
    let named = segments.iter().rposition(|segment| *segment != "**").map_or(0, |last| last + 1);
    let segments = segments.get(..named).unwrap_or_default();
    let plain: Vec<_> = segments
        .iter()
        .filter(|segment| **segment != "**")
        .map(|segment| segment.replace("**", "*"))
        .collect();
    let (has_gap, is_bare) = (plain.len() < segments.len(), roots == [""]);
    let under = |root: &str| {
        format!(
            "{}{}{}",
            if root.is_empty() { "./" } else { root },
            plain.join("/"),
            if is_folder && !plain.is_empty() { "/" } else { "" }
        )
    };
    // A name with no slash holds at any depth, and a restriction on it covers all beneath.
    let name = plain.iter().rfind(|segment| *segment != "*").cloned();
    Ok(match (allows, name) {
        (true, Some(name))
            if plain.len() == 1 && !is_folder && (is_bare || (has_gap && roots == ["./"])) =>
        {
            vec![name]
        }
        (false, Some(name)) if has_gap || (is_bare && plain.len() == 1) => vec![name],
        _ => roots.into_iter().map(under).collect(),
    })
}

pub fn domain(text: &str) -> Translated {
    let host =
        text.strip_prefix("domain:").ok_or("only `domain:` rules on WebFetch have a meaning")?;
    Ok(vec![host.trim().into()])
}
