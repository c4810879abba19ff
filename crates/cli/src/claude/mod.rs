//! Claude Code's own permission rules: importing them, and writing our denies as them.

mod backstop;
mod entry;
mod import;
mod specifier;

pub use backstop::Backstop;
pub use import::Import;

/// Claude Code's name for a tool, and ours.
const TOOLS: [(&str, &str); 11] = [
    ("Bash", "run_command"),
    ("Read", "read_file"),
    ("Edit", "edit_file"),
    ("Write", "create_file_with_contents"),
    ("Grep", "grep"),
    ("Glob", "find_files"),
    ("LS", "list_dir"),
    ("WebFetch", "fetch_url"),
    ("WebSearch", "web_search"),
    ("Agent", "start_subagent"),
    ("Task", "start_subagent"),
];
