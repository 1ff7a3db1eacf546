//! Claude Code in print mode.

mod permissions;
mod stream;

use super::launch::{Invocation, Launch};
pub use stream::{Stream, result_in};

const READING_TOOLS: &str = "Read,Glob,Grep,Bash";
const EDITING_TOOLS: &str = "Read,Glob,Grep,Bash,Edit,Write,NotebookEdit";
const ESCAPE_NOTE: &str =
    "\n(A backslash was put before each @ that begins a word above. It is not part of the text.)\n";

pub fn invocation(launch: &Launch) -> Invocation {
    let (mode, tools) = if launch.may_edit {
        ("acceptEdits", EDITING_TOOLS)
    } else {
        ("dontAsk", READING_TOOLS)
    };
    let mut argv = launch.program_or_name();
    // The stream makes the log grow while the agent works. With no MCP servers it cannot review its own task.
    argv.extend(
        [
            "-p",
            "--output-format",
            "stream-json",
            "--verbose",
            "--strict-mcp-config",
        ]
        .map(String::from),
    );
    argv.extend(
        [
            "--no-session-persistence",
            "--permission-mode",
            mode,
            "--tools",
            tools,
        ]
        .map(String::from),
    );
    argv.extend(permissions::flags(launch));
    if let Some(budget) = launch.budget_usd {
        // Rounded down, so that the shares of several agents never add up to more than the whole.
        let budget = ((budget * 1e4).floor() / 1e4).max(0.0001);
        argv.extend(["--max-budget-usd".to_owned(), format!("{budget:.4}")]);
    }
    // Of a repeated option the last counts: `args` override the above, and a declared model overrides `args`.
    argv.extend_from_slice(&launch.args);
    if let Some(model) = &launch.model {
        argv.extend(["--model".to_owned(), model.clone()]);
    }
    Invocation {
        argv,
        env: Vec::new(),
        stdin: without_mentions(&launch.prompt()),
    }
}

/// Claude Code attaches the file that a word such as `@~/notes` names, even inside a code fence.
fn without_mentions(prompt: &str) -> String {
    let mut text = String::with_capacity(prompt.len());
    for (at, character) in prompt.char_indices() {
        let begins_word = || !prompt[..at].ends_with(|before: char| before.is_ascii_graphic());
        // The `@@` of a diff's hunk names nothing.
        let names_something = || {
            prompt[at..]
                .trim_start_matches('@')
                .starts_with(|next: char| !next.is_whitespace())
        };
        if character == '@' && begins_word() && names_something() {
            text.push('\\');
        }
        text.push(character);
    }
    if text.len() > prompt.len() {
        text + ESCAPE_NOTE
    } else {
        text
    }
}
