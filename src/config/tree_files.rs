//! Finds and decodes a project's tree files. What is in them is for `bt` to judge.

use std::collections::BTreeMap;
use std::io::ErrorKind::{NotADirectory, NotFound};
use std::path::Path;

use super::text;
use crate::error::{Error, Result};

pub const TREES_FOLDER: &str = ".agentflow/trees";
const MAX_BYTES: u64 = 4 << 20;

/// The text of each `NAME.json` in the checkout at `root`, by `NAME`. One unreadable file spoils only its own entry.
pub fn tree_files(root: &Path) -> Result<BTreeMap<String, Result<String>>> {
    let folder = root.join(TREES_FOLDER);
    let unlisted = |cause| Error::io(format_args!("list {}", folder.display()), &cause);
    let entries = match folder.read_dir() {
        Err(cause) if matches!(cause.kind(), NotFound | NotADirectory) => {
            return Ok(BTreeMap::new());
        }
        entries => entries.map_err(unlisted)?,
    };
    let mut files = BTreeMap::new();
    for entry in entries {
        let path = entry.map_err(unlisted)?.path();
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        // Hidden files are what editors and macOS leave beside the real ones.
        if path
            .extension()
            .is_some_and(|extension| extension == "json")
            && !name.starts_with('.')
            && path.is_file()
        {
            files.insert(name.into_owned(), text::read_file(&path, MAX_BYTES));
        }
    }
    Ok(files)
}
