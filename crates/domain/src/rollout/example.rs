//! A call that stands for a rule.

use serde_json::{Map, Value, json};

use crate::matcher::{Pattern, PatternSpec};
use crate::{Call, Kind, Target};

fn filled(glob: &str) -> Option<String> {
    (!glob.contains(['[', '\\'])).then(|| glob.replace(['*', '?'], "x"))
}

impl Target {
    /// Calls that tell this pattern from `other`, which differs from it only in its lists.
    pub(crate) fn examples_unlike(&self, other: &Self) -> Vec<Self> {
        let (Self::Pattern(own), Self::Pattern(other)) = (self, other) else { return Vec::new() };
        let (own, other) = (own.spec(), other.spec());
        let added = |list: fn(&PatternSpec) -> &Vec<String>| {
            list(own).iter().filter(move |entry| !list(other).contains(entry))
        };
        let (text, file) = (&own.text, own.text.replace('*', "x"));
        let commands = added(|it| &it.flags)
            .filter(|_| own.kind == Kind::Command)
            .map(|flag| format!("{text} {}", flag.replace('#', "1")));
        let commands = commands.chain(added(|it| &it.env).map(|name| format!("{name}=x {text}")));
        let commands = commands.chain(
            added(|it| &it.except_commands)
                .map(|command| command.replace("...", "*").replacen('*', &file, 1)),
        );
        let patterns = commands
            .map(|text| Pattern::new(Kind::Command, &text))
            .chain(added(|it| &it.except).map(|text| Pattern::new(own.kind, text)));
        patterns.map(|pattern| Self::Pattern(pattern.into())).collect()
    }
    /// The plainest call that this covers, if one can be spelled out.
    pub fn example(&self) -> Option<Call> {
        let call = match self {
            Self::Group(_) => return None,
            Self::Tool(name) => Call::new(name.as_str(), json!({})),
            Self::Server(name) => Call::new(format!("mcp__{name}__x"), json!({})),
            Self::Arguments { tool, pattern } => {
                let mut arguments = Map::new();
                for (pointer, globs) in pattern.values() {
                    let name =
                        pointer.strip_prefix('/').filter(|name| !name.contains(['/', '~']))?;
                    arguments.insert(name.into(), filled(globs.first()?)?.into());
                }
                Call::new(tool.as_str(), Value::Object(arguments))
            }
            Self::Pattern(pattern) => {
                let written = &pattern.spec().text;
                let text = filled(written)
                    .filter(|text| text == written || !text.contains(['\'', '"']))?;
                let file = || json!({ "file_path": if text.ends_with('/') { format!("{text}x") } else { text.clone() } });
                match pattern.spec().kind {
                    Kind::Command => Call::shell(
                        &text
                            .split(' ')
                            .filter(|word| *word != "...")
                            .collect::<Vec<_>>()
                            .join(" "),
                    ),
                    Kind::Read => Call::new("read_file", file()),
                    Kind::Write => Call::new("edit_file", file()),
                    Kind::Url if text.contains("://") => {
                        Call::new("fetch_url", json!({ "url": text }))
                    }
                    Kind::Url => {
                        Call::new("fetch_url", json!({ "url": format!("https://{text}") }))
                    }
                }
            }
        };
        Some(call.in_sample_checkout())
    }
}
