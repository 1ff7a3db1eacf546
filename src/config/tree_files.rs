//! Finds and reads the behavior tree files of a project. The `bt` module parses them.

use std::collections::BTreeMap;
use std::io::ErrorKind::{NotADirectory, NotFound};
use std::path::Path;

use super::text;
use crate::error::{Error, Result};

/// The folder with a project's tree files, relative to the root of its checkout.
pub const TREES_FOLDER: &str = ".agentflow/trees";
const MAX_BYTES: u64 = 4 << 20;

/// Returns the text of each `NAME.json` tree file in the checkout at `root`, keyed by `NAME`. An
/// unreadable file gives an error in its own entry and does not affect the others.
pub fn tree_files(root: &Path) -> Result<BTreeMap<String, Result<String>>> {
    let folder = root.join(TREES_FOLDER);
    let list_error = |cause| Error::io(format_args!("list {}", folder.display()), &cause);
    let entries = match folder.read_dir() {
        Err(cause) if matches!(cause.kind(), NotFound | NotADirectory) => {
            return Ok(BTreeMap::new());
        }
        entries => entries.map_err(list_error)?,
    };
    let mut files = BTreeMap::new();
    for entry in entries {
        let path = entry.map_err(list_error)?.path();
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        let is_json = path
            .extension()
            .is_some_and(|extension| extension == "json");
        // Skip hidden files, which editors and macOS create next to the real ones.
        if is_json && !name.starts_with('.') && path.is_file() {
            files.insert(name.into_owned(), text::read_file(&path, MAX_BYTES));
        }
    }
    Ok(files)
}
