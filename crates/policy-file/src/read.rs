use toml::de::DeTable;
use toolgate_domain::{
    Accesses, PolicyDocument, Rule, RuleDraft, ScopeKind, ScopePath, Settings, ToolName, limits,
};

use crate::fields::{Faults, Fields};
use crate::{Fault, PolicyFile, case};

const TARGET_KEYS: [&str; 7] = ["tool", "group", "server", "command", "read", "write", "url"];

pub fn file(name: &str, text: &str) -> Result<PolicyFile, Vec<Fault>> {
    let faults = Faults::default();
    let (table, syntax_errors) = DeTable::parse_recoverable(text);
    for error in &syntax_errors {
        faults.add(
            error.span().map_or(0, |span| span.start),
            format!("not valid TOML: {}", error.message()),
        );
    }
    // What the parser salvages from broken syntax would only give false faults.
    let line_ends: Vec<usize> = text.match_indices('\n').map(|(offset, _)| offset).collect();
    let line_at = |offset| line_ends.partition_point(|end| *end < offset) + 1;
    let file = syntax_errors.is_empty().then(|| {
        let mut top = Fields::new(table.get_ref(), 0, &faults);
        let tests = top
            .tables("test")
            .into_iter()
            .filter_map(|fields| case::read(fields, line_at))
            .collect();
        let mut document = document(top, line_at);
        document.source.name = name.into();
        PolicyFile { name: name.into(), document, tests }
    });
    let mut found = faults.0.take();
    if let Some(file) = file.filter(|_| found.is_empty()) {
        return Ok(file);
    }
    found.sort();
    let fault =
        |(offset, message)| Fault { file: name.into(), line: Some(line_at(offset)), message };
    let mut faults: Vec<Fault> = found.into_iter().map(fault).collect();
    faults.dedup();
    Err(faults)
}

fn document(mut top: Fields, line_at: impl Fn(usize) -> usize) -> PolicyDocument {
    let scope: Option<ScopePath> = top.parsed("scope");
    if !top.has("scope") {
        top.fault(None, "`scope` is missing; start the file with a line such as scope = \"acme\"");
    }
    let is_instance = scope.as_ref().is_some_and(ScopePath::is_instance);
    let kind = top.parsed("kind").unwrap_or(if is_instance {
        ScopeKind::Instance
    } else {
        ScopeKind::Group
    });
    if scope.is_some() && is_instance != (kind == ScopeKind::Instance) {
        top.fault(
            Some("kind"),
            "the instance is scope \"/\"; any other scope is a group or a project",
        );
    }
    let mut document = PolicyDocument::new(scope.unwrap_or_else(ScopePath::instance), kind);

    document.mcp_tools = top.parsed_list::<ToolName>("mcp_tools").unwrap_or_default();
    for name in document.mcp_tools.iter().filter(|name| name.mcp_server().is_none()) {
        top.fault(Some("mcp_tools"), format!("{name} is not of the form mcp__<server>__<tool>"));
    }
    document.settings = top.table("settings").map(settings).unwrap_or_default();
    let mut tables = top.tables("rule");
    let targets = |fields: &Fields| TARGET_KEYS.iter().map(|key| fields.count(key)).sum::<usize>();
    if tables.iter().map(targets).sum::<usize>() > limits::RULES_PER_TENANT {
        top.fault(
            None,
            format!(
                "the file has over {} rules, the limit for a top-level group",
                limits::RULES_PER_TENANT
            ),
        );
        tables.clear();
    }
    for (offset, rule) in tables.into_iter().flat_map(rules) {
        document.source.lines.insert(rule.id(), line_at(offset));
        document.add_rule(rule);
    }
    top.refuse_the_rest();
    document
}

fn settings(mut fields: Fields) -> Settings {
    let settings = Settings {
        tool_approval: fields.parsed("tool_approval"),
        tool_approval_locked: fields.flag("tool_approval_locked").unwrap_or_default(),
        auto_mode: fields.flag("auto_mode"),
        auto_mode_locked: fields.flag("auto_mode_locked").unwrap_or_default(),
        auto_mode_groups: fields.parsed_list("auto_mode_groups").map(Into::into),
        auto_mode_unattended: fields.flag("auto_mode_unattended"),
        record_arguments: fields.flag("record_arguments"),
        subgroups_may_loosen: fields.flag("subgroups_may_loosen"),
    };
    fields.refuse_the_rest();
    settings
}

/// Each with the offset of its target.
fn rules(mut fields: Fields) -> Vec<(usize, Rule)> {
    let faults_before = fields.faults.count();
    let draft = RuleDraft {
        tool: fields.texts("tool"),
        group: fields.texts("group"),
        server: fields.texts("server"),
        command: fields.texts("command"),
        read: fields.texts("read"),
        write: fields.texts("write"),
        url: fields.texts("url"),
        argument: fields.named_texts("argument"),
        flags: fields.texts("flags").unwrap_or_default(),
        env: fields.texts("env").unwrap_or_default(),
        except: fields.texts("except").unwrap_or_default(),
        except_commands: fields.texts("except_commands").unwrap_or_default(),
        access: fields.parsed("access"),
        surfaces: Accesses::from_fn(|surface| fields.parsed(surface.as_str())),
        reason: fields.text("reason").map(Into::into),
        audit_only: fields.flag("audit_only").unwrap_or_default(),
        expires_at: fields.time("expires_at"),
    };
    fields.refuse_the_rest();
    // A value that could not be read also looks missing; say so only once.
    let all_read = fields.faults.count() == faults_before;
    let rules = draft.build().unwrap_or_else(|faults| {
        for fault in faults {
            match fault.key {
                Some(key) => fields.fault_in_list(key, fault.entry, fault.message),
                None if all_read => fields.fault(None, fault.message),
                None => {}
            }
        }
        Vec::new()
    });
    let key = TARGET_KEYS.into_iter().find(|key| fields.has(key)).unwrap_or_default();
    rules
        .into_iter()
        .enumerate()
        .map(|(entry, rule)| (fields.offset_in_list(key, entry), rule))
        .collect()
}
