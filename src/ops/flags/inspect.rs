//! Raises the flags of a submission, or of a DAG's whole branch.

use std::collections::{BTreeMap, BTreeSet};

use super::leaks::{Leak, LeakFinder};
use super::lost_tests::TestTracker;
use super::{check_config, instructions, leaks};
use crate::config::ProjectConfig;
use crate::error::{Code, Error, Fault, Result};
use crate::git::{Diff, DiffEntry, DiffEvent, FileStatus, FileVersion, LineChange, Repo};
use crate::model::flag::{Flag, FlagKind, dependency_folder};
use crate::model::provenance::CommitRange;
use crate::model::text::{pluralize, short_list};
use crate::model::{CommitId, NamespaceId};
use crate::ops::Context;
use crate::ops::base::trust;

/// The size above which a file is flagged.
const LARGE_FILE_BYTES: u64 = 10_000_000;

/// Returns the flags that hold for a DAG's whole branch, the most serious first.
///
/// A change that a later task undid raises none. The exceptions are a secret and a large file,
/// which remain in the branch's history.
pub fn of_branch(
    cx: &Context,
    repo: &Repo,
    ns: &NamespaceId,
    span: &CommitRange,
) -> Result<Vec<Flag>> {
    let config = cx.store.read(|db| trust::stored(db, ns))?;
    let (mut flags, _) = inspect_diff(&repo.compare(&span.fork, &span.tip, &[])?, &config)?;
    let dropped = repo.dropped_files(&[&span.fork], &span.tip)?;
    flags.extend(inspect_dropped(repo, &dropped, [&span.fork, &span.tip])?);
    Ok(in_order(flags))
}

/// What [`inspect_submission`] found.
pub struct InspectedSubmission {
    pub flags: Vec<Flag>,
    /// Whether the task's earlier commits hold something that must stay off the branch.
    pub must_squash: bool,
}

/// Inspects `diff`, which a task submits from `worktree`. The commits in `known` and their
/// ancestors are not the task's.
///
/// Fails with `secret_detected` if the diff adds a copied file or one of the user's own secrets.
pub fn inspect_submission(
    diff: &Diff,
    worktree: &Repo,
    known: &[&CommitId],
    config: &ProjectConfig,
) -> Result<InspectedSubmission> {
    let repo = diff.repo;
    let (flags, leaks) = inspect_diff(diff, config)?;
    let new_versions = diff
        .entries()?
        .into_iter()
        .filter_map(|entry| entry.new_version);
    let mut problems = copies_among(diff, worktree, &Vec::from_iter(new_versions))?;
    for leak in leaks.into_iter().filter(|leak| leak.is_own) {
        let problem = format!("contains {} on line {}", leak.description, leak.line);
        problems.entry(leak.path).or_insert(problem);
    }
    if !problems.is_empty() {
        return Err(secret_error(&problems));
    }
    let dropped = repo.dropped_files(known, &diff.to.as_str().into())?;
    let must_squash = !inspect_dropped(repo, &dropped, [&diff.from, &diff.to])?.is_empty()
        || !copies_among(diff, worktree, &dropped)?.is_empty();
    Ok(InspectedSubmission {
        flags: in_order(flags),
        must_squash,
    })
}

fn secret_error(problems: &BTreeMap<String, String>) -> Error {
    let problems = problems
        .iter()
        .map(|(path, problem)| format!("{path} {problem}"));
    Error::new(
        Code::SecretDetected,
        format!(
            "The submission would publish a secret: {}.",
            short_list(problems)
        ),
        "Delete a copied file, and read a secret from the environment instead of writing it into \
         a file. Then submit again with a commit_message. The earlier commits will not land.",
    )
    .with_fault(Fault::Task)
}

/// Returns those of `files` that are copies of the user's untracked files, by their path or by
/// their content. Each path maps to the end of a sentence about it.
fn copies_among(
    diff: &Diff,
    worktree: &Repo,
    files: &[FileVersion],
) -> Result<BTreeMap<String, String>> {
    let mut copies = BTreeMap::new();
    if files.is_empty() {
        return Ok(copies);
    }
    let equal = diff.repo.equal_to_originals(files)?;
    if !equal.is_empty() {
        let in_base = diff.repo.file_ids(&diff.from)?;
        for (file, original) in equal.iter().filter(|(file, _)| !in_base.contains(&file.id)) {
            let problem = format!("is a copy of the user's untracked file {original}");
            copies.insert(file.path.clone(), problem);
        }
    }
    let copied = worktree.copied_files();
    for FileVersion { path, .. } in files.iter().filter(|file| copied.contains(&file.path)) {
        let path = dependency_folder(path).unwrap_or(path);
        if !copies.contains_key(path) && !diff.repo.has_path(&diff.from, path)? {
            let problem = "was copied from the user's checkout".to_owned();
            copies.insert(path.to_owned(), problem);
        }
    }
    Ok(copies)
}

/// Returns the flags of a diff, and the secrets that it adds.
pub(super) fn inspect_diff(diff: &Diff, config: &ProjectConfig) -> Result<(Vec<Flag>, Vec<Leak>)> {
    let secrets = diff.repo.secrets();
    let mut leaks = LeakFinder::new(&secrets);
    let mut tests = TestTracker::default();
    diff.read_lines(|event| {
        match event {
            DiffEvent::File(file) => leaks.begin_file(&file.path),
            DiffEvent::Line(line) if line.change != LineChange::Removed => {
                leaks.read(line.number, line.text, line.change == LineChange::Added)
            }
            _ => {}
        }
        tests.read(&event);
    })?;
    let mut entries = diff.entries()?;
    let binaries = entries.iter().filter(|entry| entry.file.binary);
    let binaries = Vec::from_iter(binaries.filter_map(|entry| entry.new_version.clone()));
    leaks.read_whole(diff.repo, &binaries)?;
    let leaks = leaks.new_since(diff.repo, &[&diff.from])?;

    let mut flags = dependency_folders(diff, &entries)?;
    entries.retain(|entry| dependency_folder(&entry.file.path).is_none());
    flags.extend(leaks.iter().map(Leak::flag));
    flags.extend(entries.iter().filter_map(leaks::private_file));
    flags.extend(entries.iter().filter_map(large_file));
    flags.extend(tests.into_flags());
    flags.extend(check_config::flags(diff, &entries, config));
    flags.extend(instructions::flags(diff, &entries));
    Ok((flags, leaks))
}

fn large_file(entry: &DiffEntry) -> Option<Flag> {
    let path = &entry.new_version.as_ref()?.path;
    let size = entry
        .file
        .new_size
        .filter(|size| *size > LARGE_FILE_BYTES)?;
    let detail = format!("The file has {} MB.", size / 1_000_000);
    Some(Flag::new(FlagKind::LargeFile, path, None, detail))
}

/// Flags each folder of installed dependencies, unless the project already commits that folder.
fn dependency_folders(diff: &Diff, entries: &[DiffEntry]) -> Result<Vec<Flag>> {
    let added = entries
        .iter()
        .filter(|entry| entry.file.status == FileStatus::Added);
    let paths = Vec::from_iter(added.map(|entry| entry.file.path.as_str()));
    // A folder called `vendor` holds installed dependencies only if Go or Composer wrote it.
    let vendored = paths.iter().filter_map(|path| {
        let folder = path
            .strip_suffix("/modules.txt")
            .or(path.strip_suffix("/autoload.php"))?;
        folder.ends_with("vendor").then_some(folder)
    });
    let installed = paths.iter().filter_map(|path| dependency_folder(path));
    let mut flags = Vec::new();
    for folder in BTreeSet::from_iter(installed.chain(vendored)) {
        if !diff.repo.has_path(&diff.from, folder)? {
            let prefix = format!("{folder}/");
            let count = paths
                .iter()
                .filter(|path| path.starts_with(&prefix))
                .count();
            let detail = format!(
                "Installed dependencies were added ({}).",
                pluralize(count, "file")
            );
            flags.push(Flag::new(FlagKind::DependencyFolder, folder, None, detail));
        }
    }
    Ok(flags)
}

/// Flags the large files and the secrets in file versions that only earlier commits have. A secret
/// that is in one of `ends`, the first and last state of the change, is left out.
fn inspect_dropped(repo: &Repo, dropped: &[FileVersion], ends: [&str; 2]) -> Result<Vec<Flag>> {
    let secrets = repo.secrets();
    let mut leaks = LeakFinder::new(&secrets);
    leaks.read_whole(repo, dropped)?;
    let in_history = |kind, path: &str, what: &str| {
        let detail = format!("An earlier commit has {what}, which a merge or a push would keep.");
        Flag::new(kind, path, None, detail)
    };
    let mut flags = Vec::new();
    for leak in leaks.new_since(repo, &ends)? {
        flags.push(in_history(FlagKind::Secret, &leak.path, &leak.description));
    }
    for (FileVersion { path, .. }, size) in dropped.iter().zip(repo.file_sizes(dropped)?) {
        if size > LARGE_FILE_BYTES {
            let what = format!("a file of {} MB", size / 1_000_000);
            flags.push(in_history(FlagKind::LargeFile, path, &what));
        }
        if leaks::is_private_name(path) && !repo.has_path(ends[0], path)? {
            flags.push(in_history(FlagKind::Secret, path, leaks::PRIVATE_FILE));
        }
    }
    Ok(flags)
}

/// Sorts flags by kind and path, and keeps the first of each kind for each file.
pub(super) fn in_order(mut flags: Vec<Flag>) -> Vec<Flag> {
    flags.sort_by(|a, b| (a.kind, &a.path).cmp(&(b.kind, &b.path)));
    flags.dedup_by(|a, b| a.kind == b.kind && a.path == b.path);
    flags
}
