//! Search: every word of the query must be a substring of the text, whatever its case. Nothing is a wildcard.

use std::collections::BTreeSet;

use unicode_width::UnicodeWidthChar;

/// A query with more words is a quotation: it is looked for whole, in one pass over each text.
const MOST_WORDS: usize = 64;

/// What a match is worth. A title outweighs a label, and a label any number of mentions in the body.
const IN_TITLE: u32 = 200;
const IN_LABEL: u32 = 60;
const PER_MENTION: u32 = 5;
const MOST_MENTIONS: usize = 10;

/// In characters: how much of an excerpt comes before the match, and its whole length.
const EXCERPT_LEAD: usize = 40;
const EXCERPT_LENGTH: usize = 160;

/// A record's text in lower case, by how much a match in it says.
#[derive(Debug)]
pub struct Searchable<T = String> {
    pub title: T,
    /// Tags and the like, a line each.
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
            title: fold(title),
            labels: fold_lines(labels),
            body: fold_lines(body),
        }
    }
}

fn fold_lines<'a>(fields: impl IntoIterator<Item = &'a String>) -> String {
    fields
        .into_iter()
        .map(|field| fold(&unwrapped(field)))
        .collect::<Vec<_>>()
        .join("\n")
}

/// Chinese and Japanese put no space between words, so a line may be wrapped in the middle of one.
fn unwrapped(text: &str) -> String {
    let is_wide = |letter: char| letter.width() == Some(2);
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

/// Letter by letter, so that a substring folds to a substring; `str::to_lowercase` looks at a letter's neighbours.
pub(super) fn fold(text: &str) -> String {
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

pub struct Query {
    words: Vec<String>,
    /// The words as they were typed, if there are several.
    phrase: Option<String>,
}

impl Query {
    /// `None` if `text` is blank.
    pub fn new(text: &str) -> Option<Self> {
        let text = fold(&unwrapped(text.trim()));
        let mut words = BTreeSet::new();
        for word in text.split_whitespace() {
            words.insert(word.to_owned());
            if words.len() > MOST_WORDS {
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

    /// Runs of three characters that every match holds, for an index to narrow the search by.
    pub fn trigrams(&self) -> impl Iterator<Item = &str> {
        self.words.iter().flat_map(|word| {
            let starts = word.char_indices().map(|(at, _)| at);
            starts
                .clone()
                .zip(starts.chain([word.len()]).skip(3))
                .map(|(start, end)| &word[start..end])
        })
    }

    /// How well `text` matches, or `None` if a word is missing. Words that stand together count twice.
    pub fn score(&self, text: &Searchable<impl AsRef<str>>) -> Option<u32> {
        let apart: Option<u32> = self
            .words
            .iter()
            .map(|word| Some(worth(word, text)).filter(|&n| n > 0))
            .sum();
        Some(
            apart?
                + self
                    .phrase
                    .as_ref()
                    .map_or(0, |phrase| worth(phrase, text) * self.words.len() as u32),
        )
    }

    /// One line of `text` around its first match, or `None` if no word is in it.
    pub fn excerpt(&self, text: &str) -> Option<String> {
        let line = unwrapped(text)
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ");
        let folded = fold(&line);
        let whole = self.phrase.as_ref().and_then(|phrase| folded.find(phrase));
        let at = whole.or_else(|| self.words.iter().filter_map(|word| folded.find(word)).min())?;
        // Folding keeps the number of characters, though not of bytes.
        let start = folded[..at].chars().count().saturating_sub(EXCERPT_LEAD);
        let mut rest = line.chars().skip(start);
        let part: String = rest.by_ref().take(EXCERPT_LENGTH).collect();
        let ellipsis = |is_cut| if is_cut { "…" } else { "" };
        Some(format!(
            "{}{part}{}",
            ellipsis(start > 0),
            ellipsis(rest.next().is_some())
        ))
    }
}

fn worth(part: &str, text: &Searchable<impl AsRef<str>>) -> u32 {
    let body = text.body.as_ref();
    // `contains` is several times quicker than counting, and most bodies hold nothing to count.
    let mentions = if body.contains(part) {
        body.matches(part).take(MOST_MENTIONS).count()
    } else {
        0
    };
    u32::from(text.title.as_ref().contains(part)) * IN_TITLE
        + u32::from(text.labels.as_ref().contains(part)) * IN_LABEL
        + mentions as u32 * PER_MENTION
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
        let (quotation, reversed) = (
            words.join(" "),
            words.iter().rev().cloned().collect::<Vec<_>>().join(" "),
        );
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
