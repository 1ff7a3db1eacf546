//! The files of a checkout, as `agentflow init` reads them.

use std::collections::BTreeSet;
use std::path::PathBuf;

use regex_lite::Regex;

use super::yaml::parse_yaml;
use crate::config::text;

/// The size limit for a manifest, a lock file or a CI definition.
const MAX_FILE_BYTES: u64 = 8 << 20;

/// The files of a checkout that `init` may look at.
pub struct ProjectFiles {
    pub root: PathBuf,
    /// The paths relative to `root`, with `/` as the separator. Other files are treated as missing.
    pub files: BTreeSet<String>,
}

impl ProjectFiles {
    pub(super) fn has(&self, path: &str) -> bool {
        self.files.contains(path)
    }

    /// Returns the first of `paths` that exists.
    pub(super) fn first_of<'p>(&self, paths: &[&'p str]) -> Option<&'p str> {
        paths.iter().copied().find(|path| self.has(path))
    }

    /// Returns those of `paths` that exist.
    pub(super) fn all_of(&self, paths: &[&str]) -> Vec<String> {
        paths
            .iter()
            .filter(|path| self.has(path))
            .map(ToString::to_string)
            .collect()
    }

    /// Returns whether any file is inside `folder`.
    pub(super) fn has_folder(&self, folder: &str) -> bool {
        let prefix = format!("{folder}/");
        self.files.iter().any(|path| path.starts_with(&prefix))
    }

    /// Returns the text of a file, or `None` if it is missing or unreadable.
    pub(super) fn try_read(&self, path: &str) -> Option<String> {
        self.has(path)
            .then(|| text::read_file(&self.root.join(path), MAX_FILE_BYTES).ok())?
    }

    /// Like [`Self::try_read`], but gives an empty string on failure.
    pub(super) fn read(&self, path: &str) -> String {
        self.try_read(path).unwrap_or_default()
    }

    /// Describes each manifest that the rules cannot read, and therefore treat as empty.
    pub fn unreadable_manifests(&self) -> Vec<String> {
        let problem_of = |path: String| {
            let text = match text::read_file(&self.root.join(&path), MAX_FILE_BYTES) {
                Ok(text) => text,
                Err(error) => return Some(error.message),
            };
            let (format, line) = match path.rsplit('.').next()? {
                "json" => {
                    let cause = serde_json::from_str::<serde_json::Value>(&text).err()?;
                    ("JSON", Some(cause.line()))
                }
                "toml" => {
                    let span = text.parse::<toml::Table>().err()?.span();
                    (
                        "TOML",
                        span.map(|it| text::line_at(text.as_bytes(), it.start)),
                    )
                }
                "yaml" if parse_yaml(&text).is_none() => ("YAML", None),
                _ => return None,
            };
            let place = line.map(|line| format!(": see line {line}"));
            Some(format!(
                "{path} is not valid {format}{}.",
                place.unwrap_or_default()
            ))
        };
        let manifests = self.all_of(&[
            "package.json",
            "pnpm-workspace.yaml",
            "pyproject.toml",
            "go.work",
            "CMakeLists.txt",
            "Makefile",
        ]);
        manifests.into_iter().filter_map(problem_of).collect()
    }

    /// Returns the paths of the dependencies that lie outside the repository, such as `../widgets`.
    /// Such a relative path leads nowhere from a worktree.
    pub fn outside_dependencies(&self) -> BTreeSet<String> {
        const MANIFESTS: [&str; 6] = [
            "package.json",
            "Cargo.toml",
            "pyproject.toml",
            "requirements.txt",
            "go.mod",
            "go.work",
        ];
        let reference = Regex::new(
            r#"(?m)(?:file:|link:|\bpath\s*=\s*["']|=>\s*|-e\s+|^\s*(?:use\s+)?)(\.\./[^"'\s,}]+)"#,
        )
        .expect("the pattern is valid");
        let manifests = MANIFESTS.map(|path| self.read(path)).join("\n");
        reference
            .captures_iter(&manifests)
            .map(|found| found[1].to_owned())
            .collect()
    }
}
