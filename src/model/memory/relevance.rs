//! Chooses the handbook items that are most relevant to a task, for the task's briefing (the text
//! that tells an agent what to do).
//!
//! Unlike in a search, an item does not have to contain every word. Each word that it shares with
//! the task adds to its score, and rare words add the most.

use std::collections::{BTreeMap, HashSet};

use super::search::fold_case;
use super::{Handbook, HandbookItem, Searchable};
use crate::model::WorkerId;
use crate::model::text::prefix;

/// Only this much of the task's text is used, because the subject is usually stated early.
const MAX_TASK_TEXT_BYTES: usize = 16 * 1024;

/// The weight of a term in an item's title or tags. A term in the body has the weight 1.
const TITLE_OR_TAG_WEIGHT: f64 = 3.0;
/// The score multiplier for items from the handbook of the task's own worker.
const OWN_HANDBOOK_BOOST: f64 = 1.5;

/// Words that are ignored, because almost every text about software contains them.
const STOP_WORDS: &str = "a add after all also an and any are as at be before but by can do does \
    each for from has have if in into is it its make may must new no not of on only or should so \
    task than that the their then there this to up use was we when which will with you";

/// Returns up to `limit` items that are relevant to `task_text`, best first.
///
/// Related items come from all handbooks. If there are too few, the list is filled with unrelated
/// items from the handbook of `worker`, newest first.
pub fn most_relevant<L: HandbookItem>(
    handbooks: &[Handbook],
    worker: &WorkerId,
    task_text: &str,
    limit: usize,
) -> Vec<L> {
    let task_text = fold_case(prefix(task_text, MAX_TASK_TEXT_BYTES));
    let common: HashSet<&str> = STOP_WORDS.split(' ').map(stem).collect();
    let wanted: HashSet<&str> = terms(&task_text)
        .into_iter()
        .filter(|term| !common.contains(term))
        .collect();

    // 1. Find the terms that each item shares with the task, and count the items for each term.
    let mut candidates = Vec::new();
    let mut items_with_term: BTreeMap<&str, f64> = BTreeMap::new();
    for handbook in handbooks {
        for item in L::all_in(handbook).iter().rev() {
            let shared = shared_terms(&wanted, &item.searchable());
            shared
                .keys()
                .for_each(|term| *items_with_term.entry(term).or_default() += 1.0);
            candidates.push((item, handbook.worker_id == *worker, shared));
        }
    }

    // 2. Score the items. The fewer items contain a term, the more that term is worth.
    let total = candidates.len() as f64;
    let mut ranked: Vec<(f64, &L)> = candidates
        .into_iter()
        .filter(|(_, is_own, shared)| *is_own || !shared.is_empty())
        .map(|(item, is_own, shared)| {
            let score: f64 = shared
                .iter()
                .map(|(term, weight)| weight * (total / items_with_term[term]).ln_1p())
                .sum();
            let boost = if is_own { OWN_HANDBOOK_BOOST } else { 1.0 };
            (score * boost, item)
        })
        .collect();
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));

    // 3. Take the best items, skipping empty items and duplicates.
    let mut chosen: Vec<L> = Vec::new();
    let mut seen = HashSet::new();
    for (_, item) in ranked {
        if chosen.len() == limit {
            break;
        }
        let Searchable { title, body, .. } = item.searchable();
        let is_empty = title.is_empty() && body.trim().is_empty();
        if !is_empty && seen.insert((title, body)) {
            chosen.push(item.clone());
        }
    }
    chosen
}

/// Returns the terms in `wanted` that occur in `text`. Each has the highest weight of the fields in
/// which it occurs.
fn shared_terms<'a>(wanted: &HashSet<&'a str>, text: &Searchable) -> BTreeMap<&'a str, f64> {
    [
        (&text.body, 1.0),
        (&text.labels, TITLE_OR_TAG_WEIGHT),
        (&text.title, TITLE_OR_TAG_WEIGHT),
    ]
    .into_iter()
    .flat_map(|(field, weight)| {
        terms(field)
            .into_iter()
            .filter_map(move |term| Some((*wanted.get(term)?, weight)))
    })
    .collect()
}

/// Splits `text` into terms: word stems or, in scripts that are written without spaces, every pair
/// of adjacent characters.
fn terms(text: &str) -> Vec<&str> {
    let mut terms = Vec::new();
    for token in text.split(|letter: char| !letter.is_alphanumeric()) {
        terms.extend(
            token
                .split(is_unspaced)
                .filter(|word| !word.is_empty())
                .map(stem),
        );
        for unspaced in token
            .split(|letter| !is_unspaced(letter))
            .filter(|unspaced| !unspaced.is_empty())
        {
            let starts: Vec<usize> = unspaced
                .char_indices()
                .map(|(offset, _)| offset)
                .chain([unspaced.len()])
                .collect();
            terms.extend(
                starts
                    .windows(starts.len().min(3))
                    .map(|span| &unspaced[span[0]..span[span.len() - 1]]),
            );
        }
    }
    terms
}

/// Returns whether `letter` is Thai, Japanese kana, Han or Hangul. Text in these scripts is not
/// split into words at spaces.
fn is_unspaced(letter: char) -> bool {
    matches!(
        letter as u32,
        0x0E00..=0x0E7F | 0x3040..=0x9FFF | 0xAC00..=0xD7AF | 0xF900..=0xFAFF | 0x20000..=0x3FFFF
    )
}

/// Removes common English endings, so that `cache`, `caches`, `cached` and `caching` all match.
fn stem(word: &str) -> &str {
    let word = word
        .strip_suffix('s')
        .filter(|rest| rest.len() >= 3 && !rest.ends_with('s'))
        .unwrap_or(word);
    let endings = ["ing", "ed", "ie", "e", "y"];
    endings
        .iter()
        .find_map(|ending| word.strip_suffix(ending).filter(|rest| rest.len() >= 3))
        .unwrap_or(word)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::memory::Knowledge;

    fn chosen(task_text: &str, limit: usize, own: &[&str], others: &[&str]) -> Vec<String> {
        let handbook = |worker: &str, topics: &[&str]| Handbook {
            worker_id: worker.into(),
            knowledge: topics
                .iter()
                .map(|&topic| Knowledge {
                    topic: topic.into(),
                    ..Default::default()
                })
                .collect(),
            ..Default::default()
        };
        let handbooks = [handbook("another", others), handbook("me", own)];
        most_relevant::<Knowledge>(&handbooks, &"me".into(), task_text, limit)
            .into_iter()
            .map(|item| item.topic)
            .collect()
    }

    #[test]
    fn related_items_come_from_all_handbooks_and_own_items_fill_the_rest() {
        let own = ["Old habit", "Cache keys", "New habit"];
        let others = ["Caching rules", "The fonts"];
        assert_eq!(
            chosen("Warm the caches", 3, &own, &others),
            ["Cache keys", "Caching rules", "New habit"]
        );
        assert_eq!(chosen("Warm the caches", 9, &own, &others).len(), 4);
    }

    #[test]
    fn a_rare_word_counts_for_more_than_a_frequent_one() {
        assert_eq!(
            chosen(
                "api webhook",
                1,
                &[],
                &["api one", "webhook retries", "api two"]
            ),
            ["webhook retries"]
        );
    }

    #[test]
    fn chinese_is_matched_without_spaces() {
        assert_eq!(
            chosen(
                "修复库存扣减的bug",
                5,
                &[],
                &["字体", "库存要加锁", "bug单"]
            )
            .len(),
            2
        );
    }

    #[test]
    fn duplicate_and_empty_items_are_skipped() {
        assert_eq!(
            chosen("locks", 5, &["Locks", "", "locks"], &["Locks"]),
            ["locks"]
        );
    }
}
