//! Finds the tests that a change removes or skips.
//!
//! The old and the new side of the diff are each searched for tests. A test of the old side is lost
//! unless the new side has its successor:
//!
//! 1. a test of the same name, in any file. It is unchanged, edited or moved;
//! 2. most of its lines, in any test. It was renamed, split or merged;
//! 3. a new test that resembles it. It was renamed and edited.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use heck::ToSnakeCase;

use super::test_syntax::{self, Language};
use crate::git::{ChangedFile, DiffEvent, DiffLine, FileStatus, LineChange};
use crate::model::flag::{Flag, FlagKind};
use crate::model::text::{clip, pluralize};

// These limits bound the time and memory that a huge diff takes.
const MAX_TESTS: usize = 30_000;
const MAX_LINES_OF_TEST: usize = 40;
const MAX_WORDS_OF_TEST: usize = 100;
const MAX_ADDED_LINES: usize = 500_000;
const MAX_LINE_BYTES: usize = 2_000;
const MAX_RESEMBLANCE_SEARCHES: usize = 500;

/// The number of different words from which a test's body or name identifies it among all tests.
const MIN_DISTINCTIVE_WORDS: usize = 4;

/// Where a line is in the diff.
#[derive(Clone, Copy, Default)]
struct Place {
    /// The index of its file.
    file: usize,
    /// The index of its hunk.
    hunk: usize,
    line: u64,
}

/// A test, as far as the diff shows it.
#[derive(Default)]
struct Test {
    place: Place,
    name: String,
    /// The hashes of the lines of its body.
    lines: Vec<u64>,
    /// The hashes of the different words in its body.
    words: Vec<u64>,
}

/// A mark that skips a test.
struct Skip {
    place: Place,
    /// The hash of the line.
    text: u64,
    is_conditional: bool,
    /// The name of the test that it applies to, if the diff shows that.
    test: Option<String>,
}

/// Collects the tests and skips of one side of the diff.
#[derive(Default)]
struct Side {
    tests: Vec<Test>,
    /// The skips that only this side has.
    skips: Vec<Skip>,
    language: Option<&'static Language>,
    hunk: HunkState,
}

#[derive(Default)]
struct HunkState {
    /// The indentation of the last test's definition, while its body is being read.
    open_test: Option<usize>,
    /// Whether a test has begun whose name is still to come.
    awaits_name: bool,
    /// The number of skips at the end of the list that wait for the test that they annotate.
    waiting_skips: usize,
    is_in_comment: bool,
}

/// Reads a diff, and then reports the tests that it loses.
#[derive(Default)]
pub(super) struct TestTracker {
    files: Vec<ChangedFile>,
    hunks: usize,
    old: Side,
    new: Side,
    /// Whether the current file may contain tests.
    is_relevant: bool,
    /// The hashes of the lines that were added to such files.
    added_lines: HashSet<u64>,
    /// The deleted test files. Each counts as one test if no test is recognized in it.
    deleted_programs: Vec<Test>,
}

impl TestTracker {
    pub fn read(&mut self, event: &DiffEvent) {
        match event {
            DiffEvent::File(file) => self.begin_file(file),
            DiffEvent::Hunk => {
                self.hunks += 1;
                self.old.hunk = HunkState::default();
                self.new.hunk = HunkState::default();
            }
            DiffEvent::Line(line) if self.is_relevant && line.text.len() <= MAX_LINE_BYTES => {
                self.read_line(line)
            }
            DiffEvent::Line(_) => {}
        }
    }

    fn begin_file(&mut self, file: &ChangedFile) {
        let old_path = file.old_path.as_ref().unwrap_or(&file.path);
        self.old.language = test_syntax::language_of(old_path);
        self.new.language = test_syntax::language_of(&file.path);
        self.is_relevant = self.old.language.or(self.new.language).is_some()
            || test_syntax::is_test_file(&file.path);
        if file.status == FileStatus::Deleted && test_syntax::is_test_program(&file.path) {
            let mut program = Test::default();
            program.place.file = self.files.len();
            self.deleted_programs.push(program);
        }
        self.files.push(file.clone());
    }

    fn read_line(&mut self, line: &DiffLine) {
        let file = self.files.len() - 1;
        let text = String::from_utf8_lossy(line.text);
        let place = Place {
            file,
            hunk: self.hunks,
            line: line.number,
        };
        let is_changed = line.change != LineChange::Unchanged;
        if line.change != LineChange::Added {
            self.old.read(&text, place, is_changed);
        }
        if line.change != LineChange::Removed {
            self.new.read(&text, place, is_changed);
        }
        let is_live = line.change == LineChange::Added && !self.new.hunk.is_in_comment;
        if is_live && self.added_lines.len() < MAX_ADDED_LINES {
            self.added_lines.extend(line_hash(&text));
        }
        if let Some(program) = self
            .deleted_programs
            .last_mut()
            .filter(|test| test.place.file == file)
        {
            program.add_line(&text);
        }
    }

    pub fn into_flags(mut self) -> Vec<Flag> {
        let mut removed = std::mem::take(&mut self.old.tests);
        let mut added = std::mem::take(&mut self.new.tests);
        let mut tests_in_file: HashMap<usize, usize> = HashMap::new();
        for test in &removed {
            *tests_in_file.entry(test.place.file).or_default() += 1;
        }
        cancel_equal(&mut removed, &mut added, |test| {
            (test.place.file, test.name.clone())
        });
        cancel_equal(&mut removed, &mut added, |test| test.name.clone());

        self.added_lines
            .extend(added.iter().flat_map(|test| &test.lines));
        let mut flags = self.skip_flags(&added);
        self.deleted_programs
            .retain(|program| !tests_in_file.contains_key(&program.place.file));
        removed.append(&mut self.deleted_programs);
        removed.retain(|test| !test.lives_on_in(&self.added_lines));
        let mut lost: BTreeMap<usize, Vec<&Test>> = BTreeMap::new();
        for (index, test) in removed.iter().enumerate() {
            let searched = if index < MAX_RESEMBLANCE_SEARCHES {
                &added[..]
            } else {
                &[]
            };
            let candidates = searched.iter().enumerate();
            let scored = candidates.filter_map(|(index, new)| Some((index, test.likeness(new)?)));
            match scored.max_by(|(_, a), (_, b)| a.total_cmp(b)) {
                Some((successor, _)) => drop(added.swap_remove(successor)),
                None => lost.entry(test.place.file).or_default().push(test),
            }
        }
        flags.extend(self.files.iter().filter_map(hidden_by_rename));
        for (file, tests) in &lost {
            let are_all_lost = tests_in_file
                .get(file)
                .is_none_or(|all| *all == tests.len());
            flags.push(loss_flag(&self.files[*file], tests, are_all_lost));
        }
        flags
    }

    /// Flags the new skips. A new test with a condition, such as a platform, is ordinary.
    fn skip_flags(&self, new_tests: &[Test]) -> Vec<Flag> {
        let new_names: HashSet<&String> = new_tests.iter().map(|test| &test.name).collect();
        let mut earlier = Vec::from_iter(&self.old.skips);
        let mut flags = Vec::new();
        for skip in &self.new.skips {
            let file = &self.files[skip.place.file];
            let is_on_new_test = match &skip.test {
                Some(name) => new_names.contains(name),
                None => file.status == FileStatus::Added,
            };
            let is_same = |old: &&Skip| {
                let names = old.test.as_ref().zip(skip.test.as_ref());
                (old.place.file == skip.place.file || old.text == skip.text)
                    && (is_on_new_test || names.is_none_or(|(old, new)| old == new))
                    && (skip.is_conditional || !old.is_conditional)
            };
            if let Some(index) = earlier.iter().position(is_same) {
                earlier.swap_remove(index);
            } else if !(skip.is_conditional && is_on_new_test) {
                let detail = "A new mark makes the test runner skip tests, or ignore their result.";
                flags.push(Flag::new(
                    FlagKind::TestsSkipped,
                    &file.path,
                    Some(skip.place.line),
                    detail,
                ));
            }
        }
        flags
    }
}

impl Side {
    /// Reads a line of this side. `place` says where the line is.
    fn read(&mut self, text: &str, place: Place, is_changed: bool) {
        let Some(language) = self.language else {
            return;
        };
        let code = text.trim_start();
        if self.hunk.is_in_comment || code.starts_with("/*") {
            self.hunk.is_in_comment = !code.contains("*/");
            return;
        }
        let indentation = text.len() - code.len();
        let is_outside_body = |test_indentation: &mut usize| {
            indentation <= *test_indentation && !code.is_empty() && !code.starts_with([')', '{'])
        };
        self.hunk.open_test.take_if(is_outside_body);

        let definition = self.definition_in(language, text);
        if is_changed {
            self.read_skip(language, text, place, definition.is_some());
        }
        if let Some((name, rest)) = definition {
            self.begin_test(name, rest, place);
            self.hunk.open_test = Some(indentation).filter(|_| self.tests.len() < MAX_TESTS);
        } else if let Some((test, _)) = self.tests.last_mut().zip(self.hunk.open_test) {
            test.add_line(text);
        } else if code.starts_with("class ") || code.contains(" class ") {
            self.hunk.waiting_skips = 0;
        }
    }

    /// Returns the name of the test that this line defines, and the rest of the line.
    fn definition_in<'a>(
        &mut self,
        language: &Language,
        text: &'a str,
    ) -> Option<(&'a str, &'a str)> {
        let split = |found: regex::bytes::Captures| {
            let name = found.iter().skip(1).flatten().next()?;
            text.get(name.range()).zip(text.get(name.end()..))
        };
        let start = language.test.captures(text.as_bytes());
        self.hunk.awaits_name |= start.is_some();
        if !self.hunk.awaits_name {
            return None;
        }
        let definition = start
            .and_then(split)
            .or_else(|| split(language.name.captures(text.as_bytes())?));
        self.hunk.awaits_name = definition.is_none();
        definition
    }

    fn read_skip(&mut self, language: &Language, text: &str, place: Place, is_definition: bool) {
        let is_conditional = !language.skip.matches(text);
        if (is_conditional && !language.conditional_skip.matches(text))
            || self.skips.len() >= MAX_TESTS
        {
            return;
        }
        let enclosing = self.tests.last().filter(|_| self.hunk.open_test.is_some());
        let is_annotation = is_definition || text.trim_start().starts_with(['@', '#', '[']);
        self.hunk.waiting_skips = if is_annotation {
            self.hunk.waiting_skips + 1
        } else {
            0
        };
        self.skips.push(Skip {
            place,
            text: hash(text.trim()),
            is_conditional,
            test: enclosing.map(|test| test.name.clone()),
        });
    }

    fn begin_test(&mut self, name: &str, rest_of_line: &str, place: Place) {
        let name = clip(name, 200).into_owned();
        let waiting = std::mem::take(&mut self.hunk.waiting_skips);
        for skip in self.skips.iter_mut().rev().take(waiting) {
            skip.test = Some(name.clone());
        }
        if self.tests.len() < MAX_TESTS {
            let mut test = Test {
                place,
                name,
                ..Test::default()
            };
            test.add_words(rest_of_line);
            self.tests.push(test);
        }
    }
}

impl Test {
    fn add_line(&mut self, text: &str) {
        if self.lines.len() < MAX_LINES_OF_TEST {
            self.lines.extend(line_hash(text));
            self.add_words(text);
        }
    }

    fn add_words(&mut self, text: &str) {
        for word in words(text).map(hash) {
            if self.words.len() < MAX_WORDS_OF_TEST && !self.words.contains(&word) {
                self.words.push(word);
            }
        }
    }

    fn is_distinctive(&self) -> bool {
        self.words.len() >= MIN_DISTINCTIVE_WORDS
    }

    /// Returns whether most of this test's lines are among `lines`.
    fn lives_on_in(&self, lines: &HashSet<u64>) -> bool {
        let kept = share(&self.lines, |line| lines.contains(line));
        self.is_distinctive() && !self.lines.is_empty() && kept >= 0.75
    }

    /// Returns how alike this test and `new` are, from 0 to 2, if `new` is probably this test under
    /// another name. The further apart they are, the more alike they must be.
    fn likeness(&self, new: &Test) -> Option<f64> {
        let of_body = share(&self.words, |word| new.words.contains(word));
        let is_same_file = self.place.file == new.place.file;
        if !is_same_file && (!self.is_distinctive() || of_body < 0.5) {
            return None;
        }
        let [old_name, new_name] = [self, new].map(|test| test.name.to_snake_case());
        let [old_words, new_words] = [&old_name, &new_name]
            .map(|name| Vec::from_iter(words(name).filter(|word| *word != "test")));
        let is_shortened =
            new_words.len() >= MIN_DISTINCTIVE_WORDS && old_words.starts_with(&new_words);
        let of_name = share(&old_words, |old| is_shortened || new_words.contains(old));
        let (body_alone, together) = match is_same_file {
            true if self.place.hunk == new.place.hunk => (0.8, 1.1),
            true => (0.9, 1.3),
            false => (0.9, 1.4),
        };
        Some(of_body + of_name).filter(|sum| of_body >= body_alone || *sum >= together)
    }
}

/// Removes the pairs of an old and a new test that have the same key.
fn cancel_equal<K: Hash + Eq>(old: &mut Vec<Test>, new: &mut Vec<Test>, key: impl Fn(&Test) -> K) {
    let count = |tests: &[Test]| {
        let mut counts: HashMap<K, usize> = HashMap::new();
        for test in tests {
            *counts.entry(key(test)).or_default() += 1;
        }
        counts
    };
    let mut in_old = count(old);
    let mut in_new = count(new);
    for (tests, opposite) in [(old, &mut in_new), (new, &mut in_old)] {
        tests.retain(|test| match opposite.get_mut(&key(test)) {
            Some(left @ 1..) => {
                *left -= 1;
                false
            }
            _ => true,
        });
    }
}

/// Flags the lost `tests` of a file. A deleted file whose other tests live on was split or moved,
/// so its flag names only what is missing.
fn loss_flag(file: &ChangedFile, tests: &[&Test], are_all_lost: bool) -> Flag {
    let is_deleted = file.status == FileStatus::Deleted;
    if is_deleted && are_all_lost && test_syntax::is_test_file(&file.path) {
        return Flag::new(
            FlagKind::TestFileDeleted,
            &file.path,
            None,
            "The test file was deleted.",
        );
    }
    let names = Vec::from_iter(tests.iter().take(3).map(|test| format!("{:?}", test.name)));
    let detail = format!(
        "The change removes {}: {}{}",
        pluralize(tests.len(), "test"),
        names.join(", "),
        if tests.len() > names.len() {
            " and more."
        } else {
            "."
        }
    );
    let line = tests
        .first()
        .filter(|_| !is_deleted)
        .map(|test| test.place.line);
    Flag::new(FlagKind::TestsRemoved, &file.path, line, detail)
}

/// Flags a test file that was renamed so that the test runner no longer finds it.
fn hidden_by_rename(file: &ChangedFile) -> Option<Flag> {
    let old_path = file.old_path.as_ref()?;
    let is_found = test_syntax::is_test_file(&file.path) || file.path.ends_with(".rs");
    (test_syntax::is_test_program(old_path) && !is_found).then(|| {
        let detail = format!(
            "The test file was renamed to {:?}, which is no test file.",
            file.path
        );
        Flag::new(FlagKind::TestFileDeleted, old_path, None, detail)
    })
}

/// Returns the fraction of `items` that satisfy `is_kept`, or 1 if there are none.
fn share<T>(items: &[T], is_kept: impl Fn(&T) -> bool) -> f64 {
    match items.len() {
        0 => 1.0,
        total => items.iter().filter(|item| is_kept(item)).count() as f64 / total as f64,
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
}

/// Hashes a line without its white space. Returns `None` for a line that has no word.
fn line_hash(text: &str) -> Option<u64> {
    words(text).next()?;
    let mut hasher = DefaultHasher::new();
    for piece in text.split_whitespace() {
        hasher.write(piece.as_bytes());
    }
    Some(hasher.finish())
}

fn hash(text: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    hasher.write(text.as_bytes());
    hasher.finish()
}
