//! Masks values that look like secrets. The shell's syntax around them stays, so that a replay reads the same line.

pub(crate) const MASK: &str = "__masked__";

const PREFIXES: [&str; 20] = [
    "sk_test_",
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
    let lower = name.to_ascii_lowercase();
    let is_listed = name == "Pwd" || ["sig", "accesskey", "privatekey"].contains(&lower.as_str());
    is_listed || lower.contains("secret_key") || NAME_ENDS.iter().any(|end| lower.ends_with(end))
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
        && !word.contains('.')
        && word.matches(['-', '_']).count() <= 4;
    is_prefixed || is_random
}

fn is_in_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || "_-.+".contains(c)
}

/// What the words of one command have said so far.
#[derive(Default)]
struct Command {
    /// `-u` takes `name:password`.
    is_curl: bool,
    /// `-p` takes a password, attached or as the next word.
    attaches_password: bool,
    logs_in: bool,
    /// A name and its value are separate words.
    configures: bool,
}

impl Command {
    fn hear(&mut self, word: &str) {
        self.is_curl |= word == "curl";
        self.attaches_password |= word.starts_with("mysql") || word.starts_with("mariadb");
        self.logs_in |= ["login", "sshpass"].contains(&word);
        self.configures |= word == "set";
    }

    /// How much of `text`, which starts with `word`, comes before a secret.
    fn lead_in(&self, word: &str, text: &str, in_quotes: bool) -> Option<usize> {
        let rest = text.get(word.len()..)?;
        let (gap, value) = rest
            .split_at(rest.len() - rest.trim_start_matches([' ', '=', ':', '"', '\'', '\\']).len());
        if self.attaches_password && word.starts_with("-p") && word.len() > 2 {
            return Some(2);
        } else if self.is_curl && ["-u", "--user"].contains(&word) {
            let (name, _) = value.split(' ').next()?.split_once(':')?;
            return Some(word.len() + gap.len() + name.len() + 1);
        }
        let ends_quote = in_quotes
            && gap.ends_with(' ')
            && gap.contains(['"', '\''])
            && !gap.starts_with(['"', '\'']);
        let is_assigned = (gap.starts_with('=') && !gap.starts_with("= "))
            || (in_quotes && gap.contains([':', '=']));
        let is_spaced =
            word.starts_with("--") || self.configures || (word == "PASSWORD" && gap == " '");
        let is_given = is_assigned || (is_spaced && !gap.is_empty() && !value.starts_with('-'));
        let is_password_flag =
            word == "-p" && (self.logs_in || (self.attaches_password && !gap.starts_with(' ')));
        let is_bearer = word.eq_ignore_ascii_case("bearer") && gap == " ";
        if ends_quote || !(is_password_flag || is_bearer || (is_given && names_a_secret(word))) {
            return None;
        }
        let scheme = SCHEMES.iter().find(|name| {
            value.get(..=name.len()).is_some_and(|it| it.eq_ignore_ascii_case(&format!("{name} ")))
        });
        Some(word.len() + gap.len() + scheme.map_or(0, |name| name.len() + 1))
    }
}

/// Where the password lies in what follows a URL's `://`.
fn url_password(text: &str) -> Option<(usize, usize)> {
    let authority = text.split(|c: char| c.is_whitespace() || "/'\"".contains(c)).next()?;
    let (name, password) = authority.rsplit_once('@')?.0.split_once(':')?;
    (!password.contains(ACTIVE)).then_some((name.len() + 1, password.len()))
}

fn value_length(lead: &str, value: &str, is_whole_header: bool) -> usize {
    let quote = lead.chars().last().filter(|c| "'\"".contains(*c));
    let ends = |c: char| match quote {
        Some(quote) => c == quote,
        None if is_whole_header => "'\"".contains(c),
        None => c.is_whitespace() || "'\";&|<>()\\".contains(c),
    };
    let secret = value.split(|c| ends(c) || (quote != Some('\'') && ACTIVE.contains(&c))).next();
    secret.unwrap_or_default().trim_end_matches('\\').len()
}

pub(crate) fn masked(text: &str) -> String {
    let (mut kept, mut rest) = (String::with_capacity(text.len()), text);
    let (mut command, mut quote) = (Command::default(), None);
    while let Some(start) = rest.find(is_in_word) {
        let (gap, text) = rest.split_at(start);
        let follow = |quote: Option<char>, c| {
            if quote == Some(c) { None } else { quote.or(Some(c).filter(|c| "'\"".contains(*c))) }
        };
        quote = gap.chars().fold(quote, follow);
        if quote.is_none() && gap.contains([';', '&', '|', '\n']) {
            command = Command::default();
        }
        kept.push_str(gap);
        let word = text.split(|c| !is_in_word(c)).next().unwrap_or(text);
        let found = if gap.ends_with("://") { url_password(text) } else { None };
        let found = found.or_else(|| {
            let (lead, value) = text.split_at(command.lead_in(word, text, quote.is_some())?);
            Some((
                lead.len(),
                value_length(
                    lead,
                    value,
                    command.is_curl && word.eq_ignore_ascii_case("cookie") && quote.is_some(),
                ),
            ))
        });
        command.hear(word);
        let (lead, length) = found
            .filter(|(_, length)| *length > 0)
            .unwrap_or(if looks_secret(word) { (0, word.len()) } else { (word.len(), 0) });
        let (shown, secret) = text.split_at(lead);
        quote = shown.chars().fold(quote, follow);
        kept.extend([shown, if length > 0 { MASK } else { "" }]);
        rest = secret.split_at(length).1;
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
            "mysql -u root -p§ db; docker login -u me -p § && mkdir -p a",
            "curl --user=me@a.example:§ -H \"Cookie: § §\" https://a.example",
            "aws configure set aws_secret_access_key §; SECRET_KEY_BASE=§ rails s",
            "psql -c \"ALTER USER me PASSWORD '§'\" 'Server=a;Pwd=§;'",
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
            "grep \"password:\" a.yml; grep -r password: src; docker run -u 1000:1000 -p 80:80 a",
            "git checkout ABC-1234-Add-the-new-login-page-flow",
        ] {
            assert_eq!(masked(line), line);
        }
    }
}
