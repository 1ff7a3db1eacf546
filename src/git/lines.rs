//! Some lines of a file as a commit or tree has it, read in bounded memory.

use std::ops::{ControlFlow, Range};

use super::Repo;
use super::command::object_id;
use crate::error::Result;

impl Repo {
    /// Lines count from 1, and keep their ends. `None` if they hold more than `max_bytes`.
    pub fn lines(
        &self,
        version: &str,
        path: &str,
        wanted: Range<u64>,
        max_bytes: usize,
    ) -> Result<Option<String>> {
        let (mut number, mut kept) = (1, Vec::new());
        self.git(&[
            "cat-file",
            "blob",
            &format!("{}:{path}", object_id(version)?),
        ])
        .stream(|bytes| {
            for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
                if number >= wanted.end || kept.len() > max_bytes {
                    return ControlFlow::Break(());
                } else if number >= wanted.start {
                    kept.extend_from_slice(piece);
                }
                number += u64::from(piece.ends_with(b"\n"));
            }
            ControlFlow::Continue(())
        })?;
        Ok((kept.len() <= max_bytes).then(|| String::from_utf8_lossy(&kept).into_owned()))
    }
}
