//! Reads which tasks the value of an `After` label refers to.
//!
//! A value is a list of *references*, which may be followed by other words. A reference is an id
//! (`store`, `Task 2`), a range (`Tasks 1-3`) or `all previous tasks`.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::diagnostics::error_at_line;
use super::values::{self, Value};
use crate::error::{Error, Result};
use crate::model::graph::guard_dependency_count;
use crate::model::near_matches;
use crate::model::text::clip;

const DASHES: [&str; 5] = ["-", "–", "—", "..", "~"];
const RANGE_WORDS: [&str; 3] = ["to", "through", "thru"];
/// Words that may stand between two references.
const FILLERS: [&str; 13] = [
    "task", "tasks", "and", "or", "then", "plus", "both", "&", "+", "/", "→", "->", "",
];
/// The words that may follow "all" when it means every earlier task.
const AFTER_ALL: [&str; 9] = [
    "of",
    "the",
    "previous",
    "prior",
    "preceding",
    "earlier",
    "above",
    "other",
    "tasks",
];
/// Parts of a label's name that suggest that the label is about the order of tasks.
const ORDER_WORDS: [&str; 11] = [
    "depend", "deps", "block", "requires", "prereq", "pre-req", "needs", "wait", "after",
    "follows", "upstream",
];
/// The maximum distance from one of the `ORDER_WORDS` to the colon that ends the label.
const MAX_LABEL_BYTES: usize = 24;
/// A longer word is not searched for the two ends of a range.
const MAX_RANGE_BYTES: usize = 256;

/// The ids of a plan's tasks.
pub struct TaskIds<'a> {
    in_order: Vec<&'a str>,
    positions: HashMap<&'a str, usize>,
}

/// The dependencies of one task.
#[derive(Default)]
pub struct Dependencies {
    pub ids: Vec<String>,
    /// The lines on which words were ignored that may have been meant as a dependency.
    pub doubtful_lines: Vec<usize>,
}

/// The references at the start of a list of words.
struct References {
    /// The positions of the tasks in the plan.
    tasks: Vec<Range<usize>>,
    /// How many of the words were read.
    word_count: usize,
}

/// The positions of a range of tasks, and the words that follow the range.
type SpacedRange<'w, 't> = (Range<usize>, &'w [&'t str]);

impl<'a> TaskIds<'a> {
    pub fn new(in_order: Vec<&'a str>) -> Self {
        Self {
            positions: in_order.iter().copied().zip(0..).collect(),
            in_order,
        }
    }

    /// Returns the dependencies of the task at `position`. A reference to an unknown task is an
    /// error.
    pub fn resolve(&self, values: &[Value], position: usize) -> Result<Dependencies> {
        let mut dependencies = Dependencies::default();
        let mut seen = HashSet::new();
        let mut count = 0;
        for value in values {
            let (tasks, is_doubtful) = self
                .read_value(&value.text, position)
                .map_err(|word| error_at_line(value.line, self.unknown_task(word)))?;
            count += tasks.iter().map(Range::len).sum::<usize>();
            guard_dependency_count(count)?;
            let new = tasks.into_iter().flatten().filter(|at| seen.insert(*at));
            let ids = new.map(|at| self.in_order[at].to_owned());
            dependencies.ids.extend(ids);
            dependencies
                .doubtful_lines
                .extend(is_doubtful.then_some(value.line));
        }
        Ok(dependencies)
    }

    /// Returns the tasks that one value refers to, and whether it ignored words that may have been
    /// meant as another one. The error is the word that should have been an id.
    fn read_value<'t>(
        &self,
        text: &'t str,
        position: usize,
    ) -> Result<(Vec<Range<usize>>, bool), &'t str> {
        let mut tasks = Vec::new();
        let mut is_doubtful = false;
        // Whether an explanation has begun. From there on, a comma no longer announces an id.
        let mut is_in_prose = false;
        for piece in values::pieces(text) {
            let all_words = words(piece);
            let mut words = &all_words[..];
            if tasks.is_empty() && self.means_none(piece, words) {
                return Ok((tasks, self.has_explicit_reference(&self::words(text))));
            } else if tasks.is_empty() && self.references(words, position)?.tasks.is_empty() {
                // Skip a lead-in such as "completion of".
                words = &words[words.iter().position(|word| is_keyword(word)).unwrap_or(0)..];
            }
            let references = self.references(words, position)?;
            let rest = &words[references.word_count..];
            let is_remark = rest.first().is_some_and(|word| DASHES.contains(word));
            if references.tasks.is_empty() && !is_in_prose {
                match rest {
                    [] => continue,
                    [only] => return Err(only),
                    [first, ..] if tasks.is_empty() => return Err(first),
                    _ => is_doubtful = true,
                }
            }
            is_doubtful |= !is_remark && self.has_explicit_reference(rest);
            is_in_prose |= !rest.is_empty();
            tasks.extend(references.tasks);
        }
        Ok((tasks, is_doubtful))
    }

    fn means_none(&self, piece: &str, words: &[&str]) -> bool {
        let is_negation = |word: &&str| {
            self.find(word).is_none()
                && (values::is_none(bare(word)) || is_one_of(word, &["no", "nothing"]))
        };
        values::is_none(piece) || words.first().is_some_and(is_negation)
    }

    /// Reads references from the start of `words`, up to the first other word. The error is a word
    /// that is written as a reference, but names no task.
    fn references<'t>(&self, words: &[&'t str], position: usize) -> Result<References, &'t str> {
        let mut tasks = Vec::new();
        let mut rest = words;
        let mut follows_keyword = false;
        while let [word, more @ ..] = rest {
            if let Some((range, after_range)) = self.spaced_range(rest, follows_keyword)? {
                tasks.push(range);
                rest = after_range;
            } else if let Some(range) = self.reference(word)? {
                tasks.push(range);
                rest = more;
            } else if is_one_of(word, &FILLERS) && !DASHES.contains(word) {
                rest = more;
            } else if let Some(after_all) = strip_all_previous(rest) {
                tasks.push(0..position);
                rest = after_all;
            } else if has_digit(word) && (follows_keyword || (more.is_empty() && is_number(word))) {
                return Err(word);
            } else {
                break;
            }
            follows_keyword = is_keyword(word);
        }
        Ok(References {
            tasks,
            word_count: words.len() - rest.len(),
        })
    }

    /// Reads one word as an id, or as a range such as `1-3`.
    fn reference<'t>(&self, word: &'t str) -> Result<Option<Range<usize>>, &'t str> {
        if let Some(position) = self.find(word) {
            return Ok(Some(position..position + 1));
        } else if word.len() > MAX_RANGE_BYTES {
            return Ok(None);
        }
        let mut splits = DASHES.iter().flat_map(|dash| word.match_indices(dash));
        let ends = splits.find_map(|(offset, dash)| {
            self.find(&word[..offset])
                .zip(self.find(&word[offset + dash.len()..]))
        });
        ends.map(|(first, last)| self.range(first, last).ok_or(word))
            .transpose()
    }

    /// Reads a range such as `1 to 3` or `1 - Task 3` from the start of `words`, and returns it with
    /// the words after it.
    fn spaced_range<'w, 't>(
        &self,
        words: &'w [&'t str],
        follows_keyword: bool,
    ) -> Result<Option<SpacedRange<'w, 't>>, &'t str> {
        let (start, link, end, rest) = match words {
            [start, link, keyword, end, rest @ ..] if is_keyword(keyword) => {
                (start, link, end, rest)
            }
            [start, link, end, rest @ ..] => (start, link, end, rest),
            _ => return Ok(None),
        };
        // In `store - reply needs it`, the dash begins a remark.
        let is_range_word = is_one_of(link, &RANGE_WORDS);
        let may_have_trailing_words =
            has_digit(end) && (follows_keyword || (is_range_word && has_digit(start)));
        let is_range = (DASHES.contains(link) || is_range_word)
            && (rest.is_empty() || may_have_trailing_words);
        match (self.find(start).filter(|_| is_range), self.find(end)) {
            (Some(first), Some(last)) => Ok(Some((self.range(first, last).ok_or(*end)?, rest))),
            (Some(_), None) if is_number(end) => Err(end),
            _ => Ok(None),
        }
    }

    /// Returns the positions from `first` to `last`. Returns `None` if the range runs backwards, or
    /// if its ends are numbers and the plan does not list the tasks between them in order.
    fn range(&self, first: usize, last: usize) -> Option<Range<usize>> {
        let number = |position: usize| self.in_order[position].parse::<usize>().ok();
        let is_complete = number(first).zip(number(last)).is_none_or(|(from, to)| {
            let is_inside = |at: usize| (first..=last).contains(&at);
            to.checked_sub(from) == last.checked_sub(first)
                || (0..self.in_order.len())
                    .all(|at| number(at).is_none_or(|n| (from..=to).contains(&n) == is_inside(at)))
        });
        (first <= last && is_complete).then_some(first..last + 1)
    }

    /// Returns the position of the task that `word` names.
    fn find(&self, word: &str) -> Option<usize> {
        let bare = bare(word);
        let without_keyword = bare
            .split_at_checked("task".len())
            .filter(|(keyword, _)| is_keyword(keyword))
            .map(|(_, id)| id.trim_start_matches(['-', '_', '#']));
        let without_possessive = bare.strip_suffix("'s").or(bare.strip_suffix("’s"));
        [word, word.trim_matches('`'), bare]
            .into_iter()
            .chain(without_keyword)
            .chain(without_possessive)
            .find_map(|id| self.positions.get(id).copied())
    }

    /// Returns whether the word "task" is followed by an id or a range anywhere in `words`.
    fn has_explicit_reference(&self, words: &[&str]) -> bool {
        words
            .windows(2)
            .any(|pair| is_keyword(pair[0]) && self.reference(pair[1]) != Ok(None))
    }

    /// Returns whether `text` is about tasks of the plan, as opposed to libraries or other things.
    pub fn mentions_task(&self, text: &str) -> bool {
        values::pieces(text).into_iter().any(|piece| {
            let words = words(piece);
            let starts_as_reference = self.references(&words, 0).map_or(true, |references| {
                !references.tasks.is_empty() && references.word_count == words.len()
            });
            starts_as_reference || self.has_explicit_reference(&words)
        })
    }

    /// Returns whether a value of the label `Dependencies` is about the order of tasks. That label
    /// is also used for the libraries that a task needs.
    pub fn is_about_order(&self, text: &str) -> bool {
        self.read_value(text, 0).is_ok() || self.mentions_task(text)
    }

    /// Returns whether a line of a description seems to state a dependency, as in `Requires: Task
    /// 2`. `next_item` is the list item below the line, if there is one.
    pub fn resembles_dependency(&self, line: &str, next_item: Option<&str>) -> bool {
        let lowercase = line.to_ascii_lowercase();
        let after_label = ORDER_WORDS.iter().filter_map(|word| {
            let start = lowercase.find(word)?;
            let colon = line[start..].find(':')?;
            (colon <= MAX_LABEL_BYTES).then_some(start + colon + 1)
        });
        let after_phrase = ["depends on ", "blocked by "]
            .iter()
            .filter_map(|phrase| Some(lowercase.find(phrase)? + phrase.len()));
        after_label.chain(after_phrase).any(|start| {
            match line[start..].trim_matches(['*', '_', ' ']) {
                "" => next_item.is_some_and(|item| self.mentions_task(item)),
                value => self.mentions_task(value),
            }
        })
    }

    fn unknown_task(&self, word: &str) -> Error {
        let word = bare(word);
        let hint = match near_matches(word, &self.in_order).first() {
            Some(closest) if self.find(word).is_none() => format!("Did you mean {closest:?}?"),
            _ => "List the ids of tasks in this plan, or write `After: none`. A range must follow \
                  the order of the plan."
                .to_owned(),
        };
        let message = format!(
            "`After` lists {:?}, which is not a task of this plan or a range of its tasks.",
            clip(word, 200)
        );
        Error::invalid(message, hint)
    }
}

/// Returns the words of a value as ids, for a task whose plan is not known.
pub fn unchecked_ids(value: &str) -> Vec<&str> {
    let words = values::pieces(value).into_iter().flat_map(|piece| {
        let mut words = words(piece);
        let remark = words.iter().position(|word| DASHES.contains(word));
        words.truncate(remark.unwrap_or(words.len()));
        words
    });
    words
        .filter(|word| !is_one_of(word, &FILLERS) && !values::is_none(word))
        .map(bare)
        .collect()
}

/// Splits text at whitespace, except inside backticks. Remarks in parentheses are left out.
fn words(text: &str) -> Vec<&str> {
    let mut words = Vec::new();
    let mut start = 0;
    let mut is_quoted = false;
    let mut depth = 0usize;
    for (offset, c) in text.char_indices().chain([(text.len(), ' ')]) {
        is_quoted = (is_quoted ^ (c == '`')) && offset < text.len();
        if is_quoted || !(c.is_whitespace() || "()（）".contains(c)) {
            continue;
        } else if depth == 0 && start < offset {
            words.push(&text[start..offset]);
        }
        match c {
            '(' | '（' => depth += 1,
            ')' | '）' => depth = depth.saturating_sub(1),
            _ => {}
        }
        start = offset + c.len_utf8();
    }
    words
}

/// Removes the punctuation and the Markdown around a word.
fn bare(word: &str) -> &str {
    word.trim_matches([
        '`', '*', '_', '.', '。', ',', ':', '[', ']', '"', '“', '”', '\'', '‘', '’', '#', '\\',
    ])
}

/// If `words` starts with a phrase such as "all previous tasks", returns the words after it.
fn strip_all_previous<'w, 't>(words: &'w [&'t str]) -> Option<&'w [&'t str]> {
    let (first, rest) = words.split_first()?;
    let length = rest
        .iter()
        .take_while(|word| is_one_of(word, &AFTER_ALL))
        .count();
    let (phrase, rest) = rest.split_at(length);
    let is_complete = rest.is_empty() || phrase.last().is_some_and(|word| is_keyword(word));
    // In "all of the tasks 1-3", the numbers say which tasks are meant.
    let is_narrowed = rest.iter().any(|word| has_digit(word));
    (is_one_of(first, &["all"]) && is_complete && !is_narrowed).then_some(rest)
}

fn is_one_of(word: &str, known: &[&str]) -> bool {
    let word = bare(word);
    known.iter().any(|known| word.eq_ignore_ascii_case(known))
}

fn is_keyword(word: &str) -> bool {
    is_one_of(word, &["task", "tasks"])
}

fn has_digit(word: &str) -> bool {
    word.contains(|c: char| c.is_ascii_digit())
}

fn is_number(word: &str) -> bool {
    has_digit(word) && !word.contains(char::is_alphabetic)
}
