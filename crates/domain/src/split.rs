//! Splits a call into the parts that rules speak to.

use std::cell::OnceCell;
use std::rc::Rc;
use std::sync::LazyLock;

use serde_json::{Map, Value};
use toolgate_matcher::{Files, Kind, Match, Part, Place, quote};

use crate::resolve::Subject;
use crate::{Call, Digest, limits};

pub(crate) const READ_KEYS: [&str; 5] =
    ["file_path", "file_paths", "file_globs", "directory", "search_directory"];
pub(crate) const WRITE_KEYS: [&str; 3] = ["file_path", "file_paths", "directory_path"];
/// Arguments of the command tools that do not change what runs.
const INERT_KEYS: [&str; 6] = [
    "description",
    "timeout",
    "timeout_ms",
    "run_in_background",
    "repository_url",
    "justification",
];
const ODD_SHAPE: &str = "has arguments of an ambiguous or unexpected shape";

/// How a built-in tool's arguments are read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reading {
    Shell,
    Git,
    Files(Kind),
    /// A folder, which if left out is the working directory.
    Folder,
    Url,
}

/// A tool whose explicit ask or deny also binds the same thing done in a shell line.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Crossing {
    Git,
    Read,
    Write,
}

impl Crossing {
    pub fn tool(self) -> &'static str {
        match self {
            Self::Git => "run_git_command",
            Self::Read => "read_file",
            Self::Write => "edit_file",
        }
    }

    pub fn subject(self) -> &'static Subject<'static> {
        static SUBJECTS: LazyLock<[Subject; 3]> = LazyLock::new(|| {
            [Crossing::Git, Crossing::Read, Crossing::Write].map(Crossing::tool).map(Subject::named)
        });
        let [git, read, write] = &*SUBJECTS;
        match self {
            Self::Git => git,
            Self::Read => read,
            Self::Write => write,
        }
    }

    pub fn binds(self, part: &Part, covered: bool) -> Match {
        match self {
            Self::Git => part.runs_git(covered),
            Self::Read => part.redirects(Kind::Read),
            Self::Write => part.redirects(Kind::Write),
        }
    }
}

impl Reading {
    pub fn of(tool: &str) -> Option<Self> {
        Some(match tool {
            "run_command" => Self::Shell,
            "run_git_command" => Self::Git,
            "read_file" | "read_files" => Self::Files(Kind::Read),
            "edit_file" | "create_file_with_contents" | "mkdir" => Self::Files(Kind::Write),
            "grep" | "find_files" | "list_dir" => Self::Folder,
            "fetch_url" => Self::Url,
            _ => return None,
        })
    }

    /// The kind of pattern that allows the tool's calls.
    pub fn kind(self) -> Kind {
        match self {
            Self::Shell | Self::Git => Kind::Command,
            Self::Files(kind) => kind,
            Self::Folder => Kind::Read,
            Self::Url => Kind::Url,
        }
    }

    pub fn restricted_by(self) -> &'static [Kind] {
        match self.kind() {
            Kind::Command => &[Kind::Command, Kind::Read, Kind::Write],
            Kind::Read => &[Kind::Read],
            Kind::Write => &[Kind::Write],
            Kind::Url => &[Kind::Url],
        }
    }

    pub fn crossings(self) -> &'static [Crossing] {
        match self {
            Self::Shell => &[Crossing::Git, Crossing::Read, Crossing::Write],
            Self::Git => &[Crossing::Read, Crossing::Write],
            _ => &[],
        }
    }
}

/// A call with its parts, ready to be judged under any number of policies.
#[derive(Debug)]
pub struct SplitCall<'c> {
    pub call: &'c Call,
    pub parts: Vec<Part>,
    digest: OnceCell<Digest>,
}

impl Call {
    pub fn split(&self) -> SplitCall<'_> {
        self.split_among(
            (!self.links.is_empty()).then(|| Rc::new(self.links.clone()) as Rc<dyn Files>),
        )
    }

    /// Like [`Call::split`], where the file system is at hand.
    pub fn split_among(&self, files: Option<Rc<dyn Files>>) -> SplitCall<'_> {
        let parts = Reading::of(&self.tool).map(|reading| {
            let [cwd, workspace, home] =
                [&self.cwd, &self.workspace, &self.home].map(Option::as_deref);
            let place = Place::among(cwd, workspace, home, files);
            let mut splitter = Splitter { tool: &self.tool, place, parts: Vec::new() };
            let is_plain = self
                .arguments
                .as_object()
                .is_some_and(|arguments| splitter.read(reading, arguments));
            if !is_plain {
                let kind = Some(reading.kind()).filter(|kind| *kind != Kind::Command);
                splitter.parts.push(Part::unreadable(kind, &self.tool, ODD_SHAPE));
            }
            splitter.parts
        });
        SplitCall { call: self, parts: parts.unwrap_or_default(), digest: OnceCell::new() }
    }
}

impl SplitCall<'_> {
    pub fn digest(&self) -> Digest {
        *self.digest.get_or_init(|| self.call.digest())
    }
}

/// Each method adds whatever parts it can find, so that a deny holds even on an odd shape, and
/// says whether the shape was plain.
struct Splitter<'c> {
    tool: &'c str,
    place: Place,
    parts: Vec<Part>,
}

fn given<'v>(arguments: &'v Map<String, Value>, key: &str) -> Option<&'v Value> {
    arguments.get(key).filter(|value| !value.is_null())
}

/// The strings in a value that is one, or a list of them; and whether it held nothing else.
fn strings(value: &Value) -> (Vec<&str>, bool) {
    let entries = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    let texts: Vec<&str> = entries.iter().filter_map(Value::as_str).collect();
    let is_plain = texts.len() == entries.len();
    (texts, is_plain)
}

impl Splitter<'_> {
    fn read(&mut self, reading: Reading, arguments: &Map<String, Value>) -> bool {
        let has_only = |keys: &[&str]| {
            let is_known = |key: &str| keys.contains(&key) || INERT_KEYS.contains(&key);
            arguments.iter().all(|(key, value)| is_known(key) || value.is_null())
        };
        let [command, program, args] =
            ["command", "program", "args"].map(|key| given(arguments, key));
        match reading {
            Reading::Shell => {
                let is_one_form =
                    command.is_some() != program.is_some() && (args.is_none() || program.is_some());
                let line = command
                    .is_none_or(|command| self.line(command, args.filter(|_| program.is_none())));
                let words = program.is_none_or(|program| self.program(program, args));
                is_one_form && line && words && has_only(&["command", "program", "args"])
            }
            Reading::Git => {
                let start = format!("git {}", command.and_then(Value::as_str).unwrap_or_default());
                self.words_after(&start, args)
                    && command.is_some_and(Value::is_string)
                    && has_only(&["command", "args"])
            }
            Reading::Files(kind) => {
                let keys: &[&str] = if kind == Kind::Read { &READ_KEYS } else { &WRITE_KEYS };
                self.named(arguments, keys, kind) && !self.parts.is_empty()
            }
            Reading::Folder => {
                let is_plain = self.named(arguments, &READ_KEYS, Kind::Read);
                if self.parts.is_empty() {
                    self.parts = Part::of_path(Kind::Read, ".", self.tool == "grep", &self.place);
                }
                is_plain && given(arguments, "path").is_none()
            }
            Reading::Url => {
                self.named(arguments, &["url", "urls"], Kind::Url) && !self.parts.is_empty()
            }
        }
    }

    fn line(&mut self, command: &Value, args: Option<&Value>) -> bool {
        match (command.as_str(), args) {
            (Some(line), None) => self.parts.extend(Part::of_shell_line(line, &self.place)),
            (Some(start), Some(_)) => _ = self.words_after(start, args),
            (None, _) => self.parts.extend(Part::of_words(&strings(command).0, &self.place)),
        }
        command.is_string()
    }

    fn program(&mut self, program: &Value, args: Option<&Value>) -> bool {
        let Some(program) = program.as_str().filter(|name| !name.is_empty()) else { return false };
        let quoted = quote(program);
        let is_plain = match args.filter(|args| args.is_array()).map(strings) {
            Some((words, is_plain)) => {
                self.parts
                    .extend(Part::of_words(&[&[program], words.as_slice()].concat(), &self.place));
                is_plain
            }
            None => self.words_after(&quoted, args),
        };
        // Some runners join the program to its arguments and give that to a shell.
        if quoted != program {
            self.words_after(program, args);
        }
        is_plain && quoted == program
    }

    /// `args` is a list, taken as it is, or a string of shell words.
    fn words_after(&mut self, start: &str, args: Option<&Value>) -> bool {
        let (words, is_plain) = args.map_or((Vec::new(), true), strings);
        let mut line = start.to_owned();
        for word in words {
            let is_listed = args.is_some_and(Value::is_array);
            line.extend([" ".into(), if is_listed { quote(word) } else { word.into() }]);
        }
        self.parts.extend(Part::of_one_command(line.trim_end_matches(' '), &self.place));
        is_plain
    }

    /// Keys that end in `s` hold a list; the others, one string.
    fn named(&mut self, arguments: &Map<String, Value>, keys: &[&str], kind: Kind) -> bool {
        let mut is_plain = true;
        for (key, value) in keys.iter().filter_map(|key| Some(key).zip(given(arguments, key))) {
            let (texts, all_text) = strings(value);
            is_plain &= all_text
                && value.is_array() == key.ends_with('s')
                && texts.len() <= limits::PATHS_PER_CALL;
            for text in texts.into_iter().take(limits::PATHS_PER_CALL) {
                match kind {
                    Kind::Url => self.parts.push(Part::of_url(text)),
                    _ if *key == "file_globs" => {
                        self.parts.extend(Part::of_glob(text, &self.place))
                    }
                    _ if text.is_empty() && key.ends_with("directory") => {}
                    _ => self.parts.extend(Part::of_path(
                        kind,
                        text,
                        self.tool == "grep",
                        &self.place,
                    )),
                }
            }
        }
        is_plain
    }
}
