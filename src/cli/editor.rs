//! Text in the user's own editor.

use std::io::Write;
use std::process::Command;

use crate::config::text;
use crate::error::{Error, Result};
use crate::model::plan::MAX_BYTES;
use crate::ops::Context;

/// Opens `text` as a Markdown file, and hands what was saved to `take`. If that refuses, the file is kept.
pub fn edit<T>(cx: &Context, text: &str, take: impl FnOnce(&str) -> Result<T>) -> Result<T> {
    let words = cx
        .settings
        .editor
        .as_deref()
        .and_then(shlex::split)
        .unwrap_or_default();
    let Some((program, arguments)) = words.split_first() else {
        return Err(Error::invalid(
            "No editor is set.",
            "Set EDITOR, as in `export EDITOR=nano`, or use the flags.",
        ));
    };
    let unwritable = |cause| Error::io("write the file to edit", &cause);
    let mut file = tempfile::Builder::new()
        .prefix("agentflow-")
        .suffix(".md")
        .tempfile()
        .map_err(unwritable)?;
    file.write_all(text.as_bytes()).map_err(unwritable)?;
    let mut path = file.into_temp_path();

    // Not through `process`: an editor needs the terminal, and so our own process group.
    let status = Command::new(program).args(arguments).arg(&path).status();
    let status = status.map_err(|cause| {
        Error::invalid(
            format!("Could not start {program}: {cause}."),
            "Correct EDITOR.",
        )
    })?;
    if !status.success() {
        return Err(Error::invalid(
            format!("{program} ended with {status}, so nothing changed."),
            "Try again.",
        ));
    }
    text::read_file(&path, MAX_BYTES as u64)
        .and_then(|saved| take(&saved))
        .map_err(|refusal| {
            path.disable_cleanup(true);
            Error {
                message: format!(
                    "{} Your text is kept in {}.",
                    refusal.message,
                    path.display()
                ),
                ..refusal
            }
        })
}
