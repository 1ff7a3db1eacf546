//! `agentflow workflow save`.

use std::path::Path;

use serde_json::{Map, Value};

use super::Flags;
use crate::cli::terminal::{print, print_json};
use crate::config::text;
use crate::error::{Error, Result};
use crate::ops::Context;
use crate::ops::workflow::{self, SaveArgs};
use crate::tools::MAX_MESSAGE_BYTES;

pub fn save(cx: &Context, file: &Path, flags: &Flags) -> Result<()> {
    let workflow = read(file)?;
    let saved = workflow::save(
        cx,
        SaveArgs {
            namespace_id: flags.project.resolve(cx)?.id,
            workflow,
        },
    )?;
    if flags.json {
        return print_json(&saved);
    }
    print(format!(
        "Saved {} as revision {} ({:.12}).",
        saved.workflow_id, saved.revision, saved.hash
    ))
}

fn read(file: &Path) -> Result<Map<String, Value>> {
    let refuse = |fault: String| {
        let hint = "It must be one JSON object, with straight quotes, no comments and no comma before a closing bracket.";
        Error::invalid(
            format!("{} is not a workflow: {fault}.", file.display()),
            hint,
        )
    };
    let text = text::read_file(file, MAX_MESSAGE_BYTES as u64)?;
    match serde_json::from_str(&text).map_err(|cause| refuse(cause.to_string()))? {
        Value::Object(workflow) => Ok(workflow),
        _ => Err(refuse("it holds no JSON object".into())),
    }
}
