//! The *originals*: the untracked files in the user's checkout, such as `.env`, of which worktrees
//! get copies. They are private, and they are where a project's secrets are.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::disk;
use crate::error::Result;
use crate::model::flag::dependency_folder;

/// The file in the state folder that lists every path ever copied, separated by NUL bytes.
const LIST_FILE: &str = "originals";
/// The size above which a file is not searched for secrets.
const MAX_SEARCHED_BYTES: u64 = 256 << 10;
/// The number of files that are searched for secrets. Those nearest to the root come first.
const MAX_SEARCHED_FILES: usize = 200;

/// The originals of one repository.
#[derive(Clone)]
pub(super) struct Originals {
    pub state_dir: PathBuf,
    /// The user's checkout.
    pub root: PathBuf,
}

impl Originals {
    /// Adds the paths that were just copied. Installed dependencies are left out, since they are
    /// not private.
    pub fn record(&self, copied: &BTreeSet<String>) -> Result<()> {
        let known = self.paths();
        let private = copied
            .iter()
            .filter(|path| dependency_folder(path).is_none());
        let all: BTreeSet<&str> = known.iter().chain(private).map(String::as_str).collect();
        if all.len() == known.len() {
            return Ok(());
        }
        disk::write(
            &self.state_dir.join(LIST_FILE),
            Vec::from_iter(all).join("\0"),
        )
    }

    fn paths(&self) -> Vec<String> {
        let list = fs::read_to_string(self.state_dir.join(LIST_FILE)).unwrap_or_default();
        list.split_terminator('\0').map(str::to_owned).collect()
    }

    /// Returns the path and size of each original that still exists, nearest to the root first.
    pub fn with_sizes(&self) -> impl Iterator<Item = (String, u64)> {
        let mut paths = self.paths();
        paths.sort_by_key(|path| Path::new(path).components().count());
        paths.into_iter().filter_map(|path| {
            let metadata = self.root.join(&path).metadata().ok()?;
            metadata.is_file().then_some((path, metadata.len()))
        })
    }

    /// Returns the path and text of the originals that may contain secrets.
    pub fn read(&self) -> Vec<(String, String)> {
        let text_of = |(path, _)| {
            let bytes = fs::read(self.root.join(&path)).ok()?;
            let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
            (!text.contains('\0')).then(|| (path, text.into_owned()))
        };
        self.with_sizes()
            .filter(|(_, size)| *size <= MAX_SEARCHED_BYTES)
            .take(MAX_SEARCHED_FILES)
            .filter_map(text_of)
            .collect()
    }
}
