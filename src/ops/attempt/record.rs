//! Reading what spawned agents did.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use super::Attempt;
use crate::error::{Code, Error, Result};
use crate::model::NamespaceId;
use crate::ops::Context;

pub fn find(cx: &Context, ns: &NamespaceId, attempt_id: i64) -> Result<Attempt> {
    cx.store
        .read(|db| db.find_attempt(ns, attempt_id))?
        .ok_or_else(|| {
            Error::new(
                Code::NotFound,
                format!("There is no attempt {attempt_id}."),
                "The task's page lists its attempts.",
            )
        })
}

/// The end of what the agent printed. Empty if it printed nothing or the log was deleted.
pub fn log(cx: &Context, attempt: &Attempt, max_bytes: usize) -> Result<String> {
    let Some(path) = log_path(cx, attempt) else {
        return Ok(String::new());
    };
    match end_of(&path, max_bytes as u64) {
        Ok(bytes) => Ok(String::from_utf8_lossy(&bytes).into_owned()),
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(String::new()),
        Err(cause) => Err(Error::io(format_args!("read {}", path.display()), &cause)),
    }
}

/// Logs lie beside the database, where no agent's sandbox reaches and no move of the repository loses them.
pub fn log_path(cx: &Context, attempt: &Attempt) -> Option<PathBuf> {
    let mut folder = cx.settings.database.clone()?.into_os_string();
    folder.push("-logs");
    Some(Path::new(&folder).join(format!("{}.log", attempt.agent_id)))
}

fn end_of(path: &Path, max_bytes: u64) -> io::Result<Vec<u8>> {
    let mut file = File::open(path)?;
    file.seek(SeekFrom::Start(
        file.metadata()?.len().saturating_sub(max_bytes),
    ))?;
    let mut bytes = Vec::new();
    file.take(max_bytes).read_to_end(&mut bytes)?;
    Ok(bytes)
}
