//! Masks values that look like secrets. The shell's syntax around them stays, so that a replay reads the same line.

pub(crate) const MASK: &str = "__masked__";

const PREFIXES: [&str; 19] = [
    "ghp_",
    "gho_",
    "ghs_",
    "ghu_",
    "github_pat_",
    "glpat-",
    "sk-",
    "sk_live_",
    "rk_live_",
    "xox",
    "AKIA",
    "ASIA",
    "AIza",
    "eyJ",
    "npm_",
    "pypi-",
    "hf_",
    "tgp_",
    "tga_",
];
const NAME_ENDS: [&str; 14] = [
    "token",
    "secret",
    "password",
    "passwd",
    "passphrase",
    "pass",
    "_pwd",
    "_key",
    "-key",
    "apikey",
    "credential",
    "authorization",
    "cookie",
    "signature",
];
const SCHEMES: [&str; 3] = ["bearer", "basic", "token"];
/// These run or expand something, which a rule may care about.
const ACTIVE: [char; 2] = ['$', '`'];

pub(crate) fn names_a_secret(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    NAME_ENDS.iter().any(|end| name.ends_with(end))
        || ["sig", "accesskey", "privatekey"].contains(&name.as_str())
}

fn looks_secret(word: &str) -> bool {
    let has = |test: fn(&u8) -> bool| word.as_bytes().iter().any(test);
    let is_mixed = has(u8::is_ascii_uppercase) && has(u8::is_ascii_lowercase);
    let is_prefixed = word.len() >= 16
        && (has(u8::is_ascii_digit) || has(u8::is_ascii_uppercase))
        && PREFIXES.iter().any(|prefix| word.starts_with(prefix));
    let is_random = word.len() >= 32
        && is_mixed
        && word.bytes().filter(u8::is_ascii_digit).count() >= 3
        && !word.contains('.');
    is_prefixed || is_random
}

fn is_in_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || "_-.+".contains(c)
}

/// What to pass over after `word`, if a secret comes next.
fn lead_in<'t>(before: &str, word: &str, rest: &'t str) -> Option<&'t str> {
    let upto = |length: usize| rest.get(..length);
    let is_login = before.ends_with("://")
        || [" -u ", " --user ", " -u '", " -u \""].iter().any(|flag| before.ends_with(flag));
    let has_host = || rest.chars().take(300).take_while(|c| !" /".contains(*c)).any(|c| c == '@');
    if is_login && rest.starts_with(':') && (!before.ends_with('/') || has_host()) {
        return upto(1);
    }
    let gap = rest.len() - rest.trim_start_matches([' ', '=', ':', '"', '\'', '\\']).len();
    let is_assigned = upto(gap)?.contains(['=', ':']) && !rest.starts_with("= ");
    let is_flag = word.starts_with("--") && gap > 0 && !rest.get(gap..)?.starts_with('-');
    if !(names_a_secret(word) && (is_assigned || is_flag)
        || word.eq_ignore_ascii_case("bearer") && gap == 1)
    {
        return None;
    }
    let is_scheme = |name: &&&str| {
        rest.get(gap..=gap + name.len())
            .is_some_and(|it| it.eq_ignore_ascii_case(&format!("{name} ")))
    };
    upto(gap + SCHEMES.iter().find(is_scheme).map_or(0, |name| name.len() + 1))
}

pub(crate) fn masked(text: &str) -> String {
    let (mut kept, mut rest) = (String::with_capacity(text.len()), text);
    while let Some(start) = rest.find(is_in_word) {
        let (gap, from_word) = rest.split_at(start);
        let (word, after) =
            from_word.split_at(from_word.find(|c| !is_in_word(c)).unwrap_or(from_word.len()));
        kept.push_str(gap);
        let lead = lead_in(&kept, word, after);
        let is_login = kept.ends_with("://");
        kept.push_str(if looks_secret(word) { MASK } else { word });
        rest = after;
        let Some(lead) = lead else { continue };
        let value = after.split_at(lead.len()).1;
        let quote =
            lead.chars().last().filter(|c| "'\"".contains(*c) && lead.matches(*c).count() % 2 == 1);
        let ends = |c: char| match quote {
            Some(quote) => c == quote,
            None => c.is_whitespace() || "'\";&|<>()\\".contains(c) || (is_login && c == '@'),
        };
        let end = value
            .find(|c| ends(c) || (quote != Some('\'') && ACTIVE.contains(&c)))
            .unwrap_or(value.len());
        let (secret, tail) = value.split_at(value.split_at(end).0.trim_end_matches('\\').len());
        if !secret.is_empty() {
            kept.extend([lead, MASK]);
            rest = tail;
        }
    }
    kept + rest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_go_and_the_line_stays() {
        let random = "aB3".repeat(12);
        for line in [
            "API_TOKEN=§ make deploy",
            "export DB_PASSWORD='§ §'; psql",
            "login --password § --verbose",
            "curl -H 'Authorization: Bearer §' https://a.example/x?api_key=§&page=2",
            "curl -u me:§ https://me:§@a.example:8443/x",
            r#"post '{"client_secret": "§", "id": "7"}'"#,
        ] {
            assert_eq!(
                masked(&line.replace('§', "hunter2!")),
                line.replace("§ §", "§").replace('§', MASK)
            );
        }
        for secret in [format!("glpat-{}", "x1".repeat(10)), random] {
            assert_eq!(masked(&format!("echo {secret} | login")), format!("echo {MASK} | login"));
        }
        for line in [
            "git show 0123456789abcdef0123456789abcdef01234567 -- src/token.rs",
            "TOKEN=$(cat .env) curl -H \"Authorization: Bearer $TOKEN\" http://localhost:8080/é",
            "docker login --password-stdin; grep -rn password src",
        ] {
            assert_eq!(masked(line), line);
        }
    }
}
