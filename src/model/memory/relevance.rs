//! Choosing the handbook items for a briefing. Unlike a search, any shared word counts, and a rare one counts most.

use std::collections::{BTreeMap, HashSet};

use super::search::fold;
use super::{Handbook, Lesson, Searchable};
use crate::model::WorkerId;
use crate::model::text::prefix;

/// How much of a task's text is read; what it is about is said early.
const MOST_ABOUT_BYTES: usize = 16 * 1024;

const IN_TITLE_OR_TAG: f64 = 3.0;
const IN_OWN_HANDBOOK: f64 = 1.5;

/// Words that any two texts about software share.
const COMMON_WORDS: &str = "a add after all also an and any are as at be before but by can do does each for from has \
    have if in into is it its make may must new no not of on only or should so task than that the their then there \
    this to up use was we when which will with you";

/// Up to `most` items, best first. Items that share no word with `about` come only from `worker`, latest first.
pub fn most_relevant<L: Lesson>(
    handbooks: &[Handbook],
    worker: &WorkerId,
    about: &str,
    most: usize,
) -> Vec<L> {
    let about = fold(prefix(about, MOST_ABOUT_BYTES));
    let common: HashSet<&str> = COMMON_WORDS.split(' ').map(stem).collect();
    let wanted: HashSet<&str> = terms(&about)
        .into_iter()
        .filter(|term| !common.contains(term))
        .collect();

    let mut candidates = Vec::new();
    let mut holders: BTreeMap<&str, f64> = BTreeMap::new();
    for handbook in handbooks {
        for item in L::all_in(handbook).iter().rev() {
            let shared = shared_terms(&wanted, &item.searchable());
            shared
                .keys()
                .for_each(|term| *holders.entry(term).or_default() += 1.0);
            candidates.push((item, handbook.worker_id == *worker, shared));
        }
    }

    let total = candidates.len() as f64;
    let mut ranked: Vec<(f64, &L)> = candidates
        .into_iter()
        .filter(|(_, is_own, shared)| *is_own || !shared.is_empty())
        .map(|(item, is_own, shared)| {
            let score: f64 = shared
                .iter()
                .map(|(term, weight)| weight * (total / holders[term]).ln_1p())
                .sum();
            (
                if is_own {
                    score * IN_OWN_HANDBOOK
                } else {
                    score
                },
                item,
            )
        })
        .collect();
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));

    let mut chosen: Vec<L> = Vec::new();
    let mut said = HashSet::new();
    for (_, item) in ranked {
        if chosen.len() == most {
            break;
        }
        let Searchable { title, body, .. } = item.searchable();
        if !(title.is_empty() && body.trim().is_empty()) && said.insert((title, body)) {
            chosen.push(item.clone());
        }
    }
    chosen
}

/// The wanted terms that `text` holds, each with the weight of the best place it stands in.
fn shared_terms<'a>(wanted: &HashSet<&'a str>, text: &Searchable) -> BTreeMap<&'a str, f64> {
    [
        (&text.body, 1.0),
        (&text.labels, IN_TITLE_OR_TAG),
        (&text.title, IN_TITLE_OR_TAG),
    ]
    .into_iter()
    .flat_map(|(field, weight)| {
        terms(field)
            .into_iter()
            .filter_map(move |term| Some((*wanted.get(term)?, weight)))
    })
    .collect()
}

/// Word stems; in scripts written without spaces, each pair of neighbouring characters.
fn terms(text: &str) -> Vec<&str> {
    let mut terms = Vec::new();
    for run in text.split(|letter: char| !letter.is_alphanumeric()) {
        terms.extend(
            run.split(is_unspaced)
                .filter(|word| !word.is_empty())
                .map(stem),
        );
        for stretch in run
            .split(|letter| !is_unspaced(letter))
            .filter(|stretch| !stretch.is_empty())
        {
            let starts: Vec<usize> = stretch
                .char_indices()
                .map(|(at, _)| at)
                .chain([stretch.len()])
                .collect();
            terms.extend(
                starts
                    .windows(starts.len().min(3))
                    .map(|span| &stretch[span[0]..span[span.len() - 1]]),
            );
        }
    }
    terms
}

/// Thai, kana, Han and Hangul.
fn is_unspaced(letter: char) -> bool {
    matches!(letter as u32, 0x0E00..=0x0E7F | 0x3040..=0x9FFF | 0xAC00..=0xD7AF | 0xF900..=0xFAFF | 0x20000..=0x3FFFF)
}

/// Enough for `cache`, `caches`, `cached` and `caching` to meet.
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

    fn chosen(about: &str, most: usize, own: &[&str], others: &[&str]) -> Vec<String> {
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
        most_relevant::<Knowledge>(&handbooks, &"me".into(), about, most)
            .into_iter()
            .map(|item| item.topic)
            .collect()
    }

    #[test]
    fn related_items_come_from_everyone_and_unrelated_ones_only_fill_up() {
        let (own, others) = (
            ["Old habit", "Cache keys", "New habit"],
            ["Caching rules", "The fonts"],
        );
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
    fn repeated_and_empty_items_take_no_room() {
        assert_eq!(
            chosen("locks", 5, &["Locks", "", "locks"], &["Locks"]),
            ["locks"]
        );
    }
}
