//! Bearer tokens, and the file that keeps the one for `/mcp`.

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use subtle::ConstantTimeEq;

use crate::config::text;
use crate::error::{Code, Error, Result};

const RANDOM_BYTES: usize = 24;
const MAX_FILE_BYTES: u64 = 1024;

pub struct Token(String);

impl Token {
    pub fn random() -> Result<Self> {
        let mut bytes = [0; RANDOM_BYTES];
        getrandom::fill(&mut bytes)
            .map_err(|cause| Error::internal(format!("No randomness is available: {cause}.")))?;
        Ok(Self(hex::encode(bytes)))
    }

    /// The token kept beside `database`, made on first use, so that a host's saved configuration outlives a restart.
    pub fn kept_beside(database: &Path) -> Result<Self> {
        let mut path = database.as_os_str().to_owned();
        path.push(".mcp-token");
        let path = PathBuf::from(path);
        if !path.exists() {
            Self::random()?
                .save(&path)
                .map_err(|cause| Error::io(format!("write {}", path.display()), &cause))?;
        }
        let kept = text::read_file(&path, MAX_FILE_BYTES)?.trim().to_owned();
        if kept.len() < 2 * RANDOM_BYTES || !kept.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            let message = format!("{} does not hold a token.", path.display());
            return Err(Error::new(
                Code::ConfigInvalid,
                message,
                "Delete it; the next start makes a new one.",
            ));
        }
        Ok(Self(kept))
    }

    /// The file appears whole and readable by its owner only. Of two servers starting at once, the first wins.
    fn save(&self, path: &Path) -> std::io::Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
        writeln!(file, "{}", self.0)?;
        file.as_file().sync_all()?;
        match file.persist_noclobber(path) {
            Err(failed) if failed.error.kind() != ErrorKind::AlreadyExists => Err(failed.error),
            _ => Ok(()),
        }
    }

    pub fn reveal(&self) -> &str {
        &self.0
    }

    pub fn is(&self, presented: &str) -> bool {
        self.0.as_bytes().ct_eq(presented.as_bytes()).into()
    }
}
