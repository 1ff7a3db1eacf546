//! Searches the files of a commit for literal values.

use std::collections::HashSet;
use std::ops::ControlFlow;
use std::path::Path;

use super::command::Git;
use super::line_splitter::LineSplitter;

/// Returns those of `values` that occur in `revision` of the repository at `dir`.
///
/// The values may be secrets. They are therefore passed on stdin, where other users cannot see
/// them, and a search that fails finds nothing, so that they stay secret.
pub(super) fn search(dir: &Path, revision: &str, values: &[&str]) -> HashSet<String> {
    let mut found = HashSet::new();
    if values.is_empty() {
        return found;
    }
    let options = "grep --fixed-strings --only-matching -h --text --threads=1 --no-color \
        --no-line-number --no-column --no-recurse-submodules -f -";
    let git = Git::new(dir, &Vec::from_iter(options.split_whitespace()));
    let mut splitter = LineSplitter::default();
    let search = git.args([revision, "--"]).stdin(values.join("\n"));
    // Git also fails when it finds nothing.
    let _ = search.stream(|bytes| {
        splitter.add(bytes, |line, _| {
            found.insert(String::from_utf8_lossy(line).into_owned());
        });
        ControlFlow::Continue(())
    });
    // Where one value contains another, git prints only the longer one.
    let occurs = |value: &&&str| found.iter().any(|longer| longer.contains(**value));
    values
        .iter()
        .filter(occurs)
        .map(|value| (*value).to_owned())
        .collect()
}
