//! Lets the user edit a task or a plan in their own editor.

use std::io::Write;
use std::process::Command;

use crate::config::text;
use crate::error::{Error, Result};
use crate::model::plan::MAX_BYTES;
use crate::ops::Context;

/// Opens `text` in the user's editor as a temporary Markdown file, and passes the saved text to
/// `apply`.
///
/// If the saved text cannot be read or `apply` rejects it, the file is kept and the error names it,
/// so that the user's edits are not lost.
pub fn edit<T>(cx: &Context, text: &str, apply: impl FnOnce(&str) -> Result<T>) -> Result<T> {
    let command_line = cx
        .settings
        .editor
        .as_deref()
        .and_then(shlex::split)
        .unwrap_or_default();
    let Some((program, arguments)) = command_line.split_first() else {
        return Err(Error::invalid(
            "No editor is set.",
            "Set EDITOR, as in `export EDITOR=nano`, or make the change with the command's flags.",
        ));
    };
    let write_error = |cause| Error::io("write the file to edit", &cause);
    let mut file = tempfile::Builder::new()
        .prefix("agentflow-")
        .suffix(".md")
        .tempfile()
        .map_err(write_error)?;
    file.write_all(text.as_bytes()).map_err(write_error)?;
    let mut path = file.into_temp_path();

    // The editor is not started through the `process` module, which would give it a process group
    // of its own. An editor must stay in our process group to use the terminal.
    let status = Command::new(program).args(arguments).arg(&path).status();
    let status = status.map_err(|cause| {
        Error::invalid(
            format!("Could not start the editor {program}: {cause}."),
            "Set EDITOR to an editor that is installed.",
        )
    })?;
    if !status.success() {
        return Err(Error::invalid(
            format!("The editor {program} failed ({status}), so nothing was changed."),
            "Try again.",
        ));
    }
    text::read_file(&path, MAX_BYTES as u64)
        .and_then(|saved| apply(&saved))
        .map_err(|error| {
            path.disable_cleanup(true);
            Error {
                message: format!("{} Your text is kept in {}.", error.message, path.display()),
                ..error
            }
        })
}
