//! Tells from a short label whether a pattern can bear on a call, so that a short-lived process
//! need not read and compile the rest.

use foldhash::HashSet;

use crate::command::{Command, attached_values, without_slash};
use crate::glob;
use crate::part::Subject;
use crate::path::{FilePath, Root, Start};
use crate::pattern::Net;
use crate::{Part, Pattern};

impl Pattern {
    /// A few words for [`Sieve::keeps`]: the kind, and literal text that a match must hold.
    pub fn label(&self) -> String {
        let longest;
        let compiled = self.compiled_net();
        let fresh = compiled.is_none().then(|| self.net(&self.spec().text).ok()).flatten();
        let words = match compiled.or(fresh.as_ref()) {
            Some(Net::Command(broad)) => match broad.program() {
                Some(program) => {
                    ["command", program].into_iter().chain(broad.subcommand()).collect()
                }
                None => Vec::new(),
            },
            Some(Net::Path(path)) => {
                let ends =
                    path.segments.iter().flat_map(|segment| <[String; 2]>::from(segment.ends()));
                longest = ends.max_by_key(String::len).unwrap_or_default();
                let is_inner = matches!(path.start, Start::Anywhere | Start::Workspace(0));
                vec![if is_inner { "path" } else { "outer-path" }, &longest]
            }
            Some(Net::Url(url)) => vec!["url", url.host()],
            Some(Net::Everything) | None => Vec::new(),
        };
        if words.iter().any(|word| word.contains(char::is_whitespace)) {
            String::new()
        } else {
            words.join(" ")
        }
    }
}

/// What some parts hold. It may keep a pattern that does not match, and never drops one that could.
#[derive(Debug, Default)]
pub struct Sieve {
    words: HashSet<String>,
    paths: String,
    hosts: Vec<String>,
    any_word: bool,
    any_path: bool,
    any_outer_path: bool,
    anything: bool,
}

impl Sieve {
    /// Past this much text, searching it for each label would cost more than it saves.
    const SEARCHED: usize = 4096;

    /// Adds the part and what it runs.
    pub fn add(&mut self, part: &Part) {
        match &part.subject {
            Subject::Command(command) | Subject::Opaque(command) => {
                let quoted = command.quoted_commands();
                self.anything |= quoted.is_none();
                [command]
                    .into_iter()
                    .chain(quoted.unwrap_or_default())
                    .for_each(|command| self.add_words(command));
                command.operands().iter().for_each(|operand| self.add_path(&operand.path));
            }
            Subject::File { path, .. } => self.add_path(path),
            Subject::Url(address) => {
                self.anything |= address.is_unclear() || self.hosts.len() > 64;
                self.hosts.push(address.plain_host.clone());
            }
            Subject::Unreadable(..) => self.anything = true,
        }
        part.inner.iter().for_each(|inner| self.add(inner));
    }

    fn add_words(&mut self, command: &Command) {
        self.anything |= command.program.is_none() && !command.words.is_empty();
        for word in &command.words {
            self.any_word |= word.known().is_none();
            let texts = [word.text.as_str()].into_iter().chain(attached_values(&word.text));
            self.words.extend(
                texts.map(|text| without_slash(text).into()).chain(word.program().map(Into::into)),
            );
        }
    }

    fn add_path(&mut self, path: &FilePath) {
        self.any_path |= path.spellings.is_empty() || self.paths.len() > Self::SEARCHED;
        for location in path
            .spellings
            .iter()
            .map(|spelling| spelling.folded())
            .filter(|_| !self.any_path)
            .collect::<Vec<_>>()
        {
            self.any_path |= glob::is_open(&location.path) || location.root != Root::Absolute;
            self.any_outer_path |= !path.place.holds(location) || path.place.home().is_none();
            self.any_path |= !path
                .place
                .workspace_anchor()
                .folded()
                .iter()
                .any(|top| top.root == Root::Absolute);
            self.paths += &location.path;
        }
    }

    /// A label that it does not know is kept.
    pub fn keeps(&self, label: &str) -> bool {
        let has_path =
            |text: &str| self.any_path || (!self.paths.is_empty() && self.paths.contains(text));
        if self.anything {
            true
        } else if let Some(words) = label.strip_prefix("command ") {
            let (program, next) =
                words.split_at(words.bytes().position(|byte| byte == b' ').unwrap_or(words.len()));
            self.words.contains(program)
                && next.get(1..).is_none_or(|next| self.any_word || self.words.contains(next))
        } else if let Some(text) = label.strip_prefix("path ") {
            text.is_empty() || has_path(text)
        } else if let Some(text) = label.strip_prefix("outer-path ") {
            self.any_outer_path || has_path(text)
        } else {
            label
                .strip_prefix("url ")
                .is_none_or(|end| self.hosts.iter().any(|host| host.ends_with(end)))
        }
    }
}
