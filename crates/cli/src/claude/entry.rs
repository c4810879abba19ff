//! One entry of Claude Code's `allow`, `ask` or `deny` list.

use toolgate_domain::{Access, Accesses, Rule, RuleDraft};

use super::{TOOLS, specifier};

pub struct Entry {
    pub text: String,
    pub access: Access,
    pub in_project: bool,
}

impl Entry {
    /// The tool, and what is in its brackets unless that is everything.
    fn parts(&self) -> (&str, Option<&str>) {
        let (tool, inside) = self
            .text
            .strip_suffix(')')
            .and_then(|text| text.split_once('('))
            .unwrap_or((&self.text, ""));
        let tool = TOOLS
            .iter()
            .map(|it| it.0)
            .find(|known| self.access != Access::Allow && known.eq_ignore_ascii_case(tool.trim()))
            .unwrap_or(tool.trim());
        let is_all = inside.trim().is_empty()
            || matches!((tool, inside.trim()), ("Bash", "*" | ":*") | ("WebFetch", "domain:*"));
        (tool, (!is_all).then(|| inside.trim()))
    }

    /// Entries of one family can bear on the same call.
    fn family(&self) -> &str {
        match self.parts().0 {
            "Grep" | "Glob" | "LS" => "Read",
            "Write" | "MultiEdit" | "NotebookEdit" => "Edit",
            "Task" => "Agent",
            tool if tool.starts_with("mcp__") => tool.split("__").nth(1).unwrap_or(tool),
            tool => tool.split('(').next().unwrap_or(tool),
        }
    }

    fn program(&self) -> Option<&str> {
        let word = self.parts().1.filter(|_| self.family() == "Bash")?.split([' ', ':']).next()?;
        (!word.contains(['*', '\'', '"', '\\', '$'])).then_some(word)
    }

    /// Whether some call could fit both.
    pub fn may_overlap(&self, other: &Self) -> bool {
        let is_family = self.family().contains('*')
            || self.family() == other.family()
            || (self.family(), other.family()) == ("Read", "Edit");
        is_family && self.program().zip(other.program()).is_none_or(|(a, b)| a == b)
    }

    /// In Claude Code any ask beats any allow, where here the more specific rule speaks.
    pub fn outranks(&self, allow: &Self) -> bool {
        let (tool, inside) = self.parts();
        let is_wide = ["Bash", "Read", "Edit"].contains(&tool) || self.server().is_some();
        let covers = tool == allow.parts().0
            || (self.family() == allow.family()
                && (is_wide || allow.parts().1.is_some() || self.family() == "Edit"));
        self.access == Access::Ask
            && inside.is_none()
            && (covers || (tool == "mcp__*" && allow.text.starts_with("mcp__")))
    }

    /// `!pattern` takes paths out of the entries before it.
    pub fn is_negated(&self) -> bool {
        self.family() != "Bash" && self.parts().1.is_some_and(|inside| inside.starts_with('!'))
    }

    fn server(&self) -> Option<&str> {
        let name = self.parts().0.strip_prefix("mcp__")?;
        Some(name.strip_suffix("__*").unwrap_or(name)).filter(|name| !name.contains("__"))
    }

    pub fn rules(&self) -> Result<Vec<Rule>, String> {
        let (allows, one) =
            (self.access == Access::Allow, |name: &str| Some(vec![name.to_owned()]));
        // Claude Code's settings speak for developers' machines only.
        let surfaces = if allows {
            Accesses { local: Some(Access::Allow), ..Accesses::default() }
        } else {
            Accesses::everywhere(self.access)
        };
        let mut draft = RuleDraft { surfaces, ..RuleDraft::default() };
        let path = |text| specifier::path(text, allows, self.in_project).map(Some);
        match (self.parts(), self.family()) {
            _ if self.is_negated() => {
                return Err("a negation has no counterpart; write `except` by hand".into());
            }
            (("Bash", Some(text)), _) => draft.command = Some(specifier::command(text, allows)?),
            (("WebFetch", Some(text)), _) => draft.url = Some(specifier::domain(text)?),
            (("Read", Some(text)), _) => draft.read = path(text)?,
            (("Edit", Some(text)), _) => draft.write = path(text)?,
            ((_, Some(_)), "Read" | "Edit") if allows => {
                return Err("Claude Code reads paths only in Read and Edit rules".into());
            }
            ((_, Some(text)), "Read") => draft.read = path(text)?,
            ((_, Some(text)), "Edit") => draft.write = path(text)?,
            ((_, Some(_)), _) => return Err("Toolgate has no rule on this tool's argument".into()),
            (("Read", _), _) if !allows => draft.group = one("read_only_files"),
            (("Edit", _), _) if !allows => draft.group = one("read_write_files"),
            (("MultiEdit" | "NotebookEdit", _), _) if !allows => draft.tool = one("edit_file"),
            (("mcp__*", _), _) if !allows => draft.group = one("run_mcp_tools"),
            _ if self.server().is_some() => draft.server = self.server().and_then(one),
            (("MultiEdit" | "NotebookEdit" | "TodoWrite", _), _) => {
                return Err(
                    "Toolgate counts it together with other tools, so a rule would cover more"
                        .into(),
                );
            }
            ((tool, _), _) if tool.starts_with("mcp__") => draft.tool = one(tool),
            ((tool, _), _) => {
                draft.tool = one(TOOLS
                    .iter()
                    .find(|it| it.0 == tool)
                    .ok_or("Toolgate's catalogue has no such tool")?
                    .1)
            }
        }
        // There, what may not be read may not be edited either.
        let unwritable = draft
            .read
            .clone()
            .filter(|_| self.access == Access::Deny)
            .map(|paths| RuleDraft { write: Some(paths), surfaces, ..RuleDraft::default() });
        let built: Result<Vec<_>, _> =
            [draft].iter().chain(&unwritable).map(RuleDraft::build).collect();
        built.map(|rules| rules.concat()).map_err(|faults| {
            faults.into_iter().map(|fault| fault.message).collect::<Vec<_>>().join("; ")
        })
    }
}
