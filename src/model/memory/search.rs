//! Text search over docs and handbook items.
//!
//! A record matches if it contains every word of the query as a substring, ignoring case. There are
//! no wildcards or other special characters.

use std::collections::BTreeSet;

use unicode_width::UnicodeWidthChar;

/// A query with more distinct words than this is treated as one exact phrase. That needs only one
/// pass over each text, instead of one pass for each word.
const MAX_WORDS: usize = 64;

/// The score for a match in the title. The scores are chosen so that a title match beats a label
/// match, and a label match beats any number of matches in the body.
const TITLE_SCORE: u32 = 200;
const LABEL_SCORE: u32 = 60;
const BODY_MATCH_SCORE: u32 = 5;
/// The most matches in the body that add to the score.
const MAX_BODY_MATCHES: usize = 10;

/// The number of characters that an excerpt shows before the match.
const EXCERPT_LEAD: usize = 40;
/// The length of an excerpt, in characters.
const EXCERPT_LENGTH: usize = 160;

/// A record's text in lower case, divided into the three fields that are scored differently.
#[derive(Debug)]
pub struct Searchable<T = String> {
    pub title: T,
    /// Tags and similar short labels, one on each line.
    pub labels: T,
    pub body: T,
}

impl Searchable {
    pub fn new<'a>(
        title: &str,
        labels: impl IntoIterator<Item = &'a String>,
        body: impl IntoIterator<Item = &'a String>,
    ) -> Self {
        Self {
            title: fold_case(title),
            labels: fold_lines(labels),
            body: fold_lines(body),
        }
    }
}

/// Prepares each field for searching, and joins the fields with newlines.
fn fold_lines<'a>(fields: impl IntoIterator<Item = &'a String>) -> String {
    fields
        .into_iter()
        .flat_map(|field| readings(field))
        .map(|reading| fold_case(&reading))
        .collect::<Vec<_>>()
        .join("\n")
}

fn is_wide(letter: char) -> bool {
    letter.width() == Some(2)
}

/// Returns the forms in which `text` is searched: as written and, if that differs, without the
/// Markdown marks inside its Chinese and Japanese phrases.
fn readings(text: &str) -> impl Iterator<Item = String> + use<> {
    let written = join_wrapped_lines(text);
    let unmarked = (!written.is_ascii()).then(|| without_inner_marks(&written));
    let unmarked = unmarked.filter(|unmarked| *unmarked != written);
    [written].into_iter().chain(unmarked)
}

/// Removes the Markdown marks for emphasis and code that have wide characters on both sides.
fn without_inner_marks(text: &str) -> String {
    const MARKS: [char; 4] = ['*', '_', '`', '~'];
    let mut kept = String::with_capacity(text.len());
    for letter in text.chars() {
        if is_wide(letter) && kept.trim_end_matches(MARKS).ends_with(is_wide) {
            kept.truncate(kept.trim_end_matches(MARKS).len());
        }
        kept.push(letter);
    }
    kept
}

/// Removes each line break that has wide characters on both sides. Chinese and Japanese have no
/// spaces between words, so a wrapped line can end in the middle of a word.
fn join_wrapped_lines(text: &str) -> String {
    let mut joined = String::with_capacity(text.len());
    let mut ends_wide = false;
    for line in text.split_inclusive('\n') {
        if ends_wide && line.trim_start().starts_with(is_wide) {
            joined.truncate(joined.trim_end().len());
            joined.push_str(line.trim_start());
        } else {
            joined.push_str(line);
        }
        ends_wide = line.trim_end().ends_with(is_wide);
    }
    joined
}

/// Converts `text` to lower case, one character at a time. The result for a substring is then
/// always a substring of the result for the whole text. `str::to_lowercase` does not guarantee
/// that, because it considers neighboring characters.
pub(super) fn fold_case(text: &str) -> String {
    if text.is_ascii() && !text.contains('\0') {
        return text.to_ascii_lowercase();
    }
    let letter = |letter: char| match letter {
        'ς' => 'σ',
        // SQLite's text functions stop at a zero byte.
        '\0' => '␀',
        _ => letter.to_lowercase().next().unwrap_or(letter),
    };
    text.chars().map(letter).collect()
}

/// A parsed search query.
pub struct Query {
    /// The distinct words, in lower case. All of them must match.
    words: Vec<String>,
    /// The whole query in lower case, if it has several words.
    phrase: Option<String>,
}

impl Query {
    /// Parses a query. Returns `None` if `text` is blank.
    pub fn new(text: &str) -> Option<Self> {
        let text = fold_case(&join_wrapped_lines(text.trim()));
        let mut words = BTreeSet::new();
        for word in text.split_whitespace() {
            words.insert(word.to_owned());
            if words.len() > MAX_WORDS {
                return Some(Self {
                    words: vec![text],
                    phrase: None,
                });
            }
        }
        let phrase = text.contains(char::is_whitespace).then_some(text);
        (!words.is_empty()).then(|| Self {
            words: words.into_iter().collect(),
            phrase,
        })
    }

    /// Returns every sequence of three characters in the query's words. A matching record contains
    /// all of them, so the store can use its trigram index to find candidates.
    pub fn trigrams(&self) -> impl Iterator<Item = &str> {
        self.words.iter().flat_map(|word| {
            let starts = word.char_indices().map(|(offset, _)| offset);
            starts
                .clone()
                .zip(starts.chain([word.len()]).skip(3))
                .map(|(start, end)| &word[start..end])
        })
    }

    /// Returns how well `text` matches, or `None` if one of the words is missing. A match of the
    /// whole phrase counts a second time for each word.
    pub fn score(&self, text: &Searchable<impl AsRef<str>>) -> Option<u32> {
        let word_score: Option<u32> = self
            .words
            .iter()
            .map(|word| Some(score_of(word, text)).filter(|&n| n > 0))
            .sum();
        let word_score = word_score?;
        let phrase_score = self
            .phrase
            .as_ref()
            .map_or(0, |phrase| score_of(phrase, text));
        Some(word_score + phrase_score * self.words.len() as u32)
    }

    /// Returns the part of `text` around the first match, on one line. A match of the whole phrase
    /// is preferred. Returns `None` if no word of the query occurs in the text.
    pub fn excerpt(&self, text: &str) -> Option<String> {
        readings(text).find_map(|reading| self.excerpt_of_reading(&reading))
    }

    fn excerpt_of_reading(&self, text: &str) -> Option<String> {
        let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
        let folded = fold_case(&line);
        let phrase_offset = self.phrase.as_ref().and_then(|phrase| folded.find(phrase));
        let offset = phrase_offset
            .or_else(|| self.words.iter().filter_map(|word| folded.find(word)).min())?;
        // `fold_case` preserves the number of characters but not the number of bytes, so convert
        // the byte offset to a character offset.
        let start = folded[..offset]
            .chars()
            .count()
            .saturating_sub(EXCERPT_LEAD);
        let mut rest = line.chars().skip(start);
        let part: String = rest.by_ref().take(EXCERPT_LENGTH).collect();
        let ellipsis = |is_truncated| if is_truncated { "…" } else { "" };
        Some(format!(
            "{}{part}{}",
            ellipsis(start > 0),
            ellipsis(rest.next().is_some())
        ))
    }
}

/// Returns the score of one word or phrase in `text`, or 0 if it does not occur.
fn score_of(part: &str, text: &Searchable<impl AsRef<str>>) -> u32 {
    let body = text.body.as_ref();
    // Test with `contains` first. It is several times faster than counting, and most bodies have no
    // match.
    let body_matches = if body.contains(part) {
        body.matches(part).take(MAX_BODY_MATCHES).count()
    } else {
        0
    };
    u32::from(text.title.as_ref().contains(part)) * TITLE_SCORE
        + u32::from(text.labels.as_ref().contains(part)) * LABEL_SCORE
        + body_matches as u32 * BODY_MATCH_SCORE
}

#[cfg(test)]
mod tests {
    use super::*;

    fn score(query: &str, title: &str, body: &str) -> Option<u32> {
        Query::new(query)
            .unwrap()
            .score(&Searchable::new(title, [], [&body.to_owned()]))
    }

    #[test]
    fn case_is_folded_without_regard_to_neighbours() {
        for (query, text) in [
            ("ΟΣ", "οσμή"),
            ("οδος", "ΟΔΟΣ"),
            ("istanbul", "İSTANBUL"),
            ("ÉTÉ", "été"),
        ] {
            assert!(score(query, "", text).is_some(), "{query} in {text}");
        }
    }

    #[test]
    fn a_chinese_phrase_is_found_across_a_wrapped_line_but_not_across_paragraphs() {
        assert!(score("数据库迁移", "", "先做数据\r\n  库迁移").is_some());
        assert_eq!(score("数据库", "", "数据\n\n库"), None);
        assert_eq!(score("database", "", "data\nbase"), None);
    }

    #[test]
    fn an_excerpt_is_the_line_around_the_first_match() {
        let query = Query::new("needle").unwrap();
        let text = format!("{}\nA Needle\n{}", "İ".repeat(100), "x".repeat(200));
        assert_eq!(
            query.excerpt(&text),
            Some(format!("…{} A Needle {}…", "İ".repeat(37), "x".repeat(113)))
        );
        assert_eq!(query.excerpt("hay"), None);
    }

    #[test]
    fn a_quotation_of_many_words_is_found_whole() {
        let words: Vec<String> = (0..200).map(|n| format!("w{n}")).collect();
        let quotation = words.join(" ");
        let reversed = words.iter().rev().cloned().collect::<Vec<_>>().join(" ");
        assert!(score(&quotation, "", &format!("Before {quotation} after")).is_some());
        assert_eq!(score(&quotation, "", &reversed), None);
    }

    #[test]
    fn trigrams_are_counted_in_characters_and_stay_inside_words() {
        assert_eq!(
            Query::new("go 数据库表 ABC")
                .unwrap()
                .trigrams()
                .collect::<Vec<_>>(),
            ["abc", "数据库", "据库表"]
        );
    }
}
