//! Parses a JSON object in which a model has made the usual mistakes: unescaped quotes, line breaks
//! or backslashes in a string, and trailing commas.
//!
//! General repair libraries do not fit. They drop backslashes, or cut a string at an unescaped
//! quote, and do not say so. Here no character is lost, and the caller learns about every guess.

use std::sync::LazyLock;

use regex_lite::Regex;
use serde_json::{Map, Value};

/// A parsed object.
pub struct Object {
    /// The fields. The keys of all objects, including nested ones, are in lower case.
    pub fields: Map<String, Value>,
    /// Whether a top-level key occurred more than once.
    pub has_duplicate_keys: bool,
    /// The repaired strings that could also be read in another way.
    pub guessed_strings: Vec<String>,
}

/// Matches a key and its colon at the start of the text.
static KEY: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"^"(?:[^"\\\n]|\\.)*"\s*:"#).expect("the pattern is valid"));

/// Parses `source`, which must be exactly one object. Valid JSON is read as it is.
pub fn parse(source: &str) -> Option<Object> {
    // Quotes inside a string usually come in pairs, so try that assumption first.
    repair(source, true).or_else(|| repair(source, false))
}

/// Rewrites `source` as valid JSON, and parses that.
fn repair(source: &str, quotes_are_paired: bool) -> Option<Object> {
    let mut json = String::new();
    // The closing bracket of each open object or array, outermost first.
    let mut closers = Vec::new();
    let mut top_level_keys = 0;
    let mut guessed_strings = Vec::new();
    let mut rest = source;
    while let Some(character) = rest.chars().next() {
        let expects_key = closers.last() == Some(&'}') && json.ends_with(['{', ',']);
        if expects_key && character == '"' {
            let key = KEY.find(rest)?.as_str();
            json.push_str(&key.to_lowercase());
            top_level_keys += usize::from(closers.len() == 1);
            rest = &rest[key.len()..];
            continue;
        }
        rest = &rest[character.len_utf8()..];
        match character {
            '"' => {
                let content = &rest[..string_length(rest, &closers, quotes_are_paired)?];
                let (text, is_guess) = decode(content);
                json.push_str(&Value::from(text.as_str()).to_string());
                guessed_strings.extend(is_guess.then_some(text));
                rest = &rest[content.len() + 1..];
                continue;
            }
            '{' => closers.push('}'),
            '[' => closers.push(']'),
            '}' | ']' => {
                closers.pop();
                if closers.is_empty() && !rest.is_empty() {
                    return None;
                }
                json.truncate(json.trim_end_matches(',').len());
            }
            // Drop the whitespace after punctuation, so that `json` ends with that punctuation.
            _ if character.is_whitespace() && json.ends_with(['{', ',']) => continue,
            _ => {}
        }
        json.push(character);
    }
    let fields: Map<String, Value> = serde_json::from_str(&json).ok()?;
    Some(Object {
        has_duplicate_keys: fields.len() < top_level_keys,
        fields,
        guessed_strings,
    })
}

/// Returns the length of the string value whose content starts `text`. The string ends at the first
/// unescaped quote after which the surrounding JSON can continue.
fn string_length(text: &str, closers: &[char], quotes_are_paired: bool) -> Option<usize> {
    let mut is_in_quotation = false;
    let mut characters = text.char_indices();
    while let Some((at, character)) = characters.next() {
        match character {
            '\\' => drop(characters.next()),
            '"' if !is_in_quotation && can_follow_value(&text[at + 1..], closers) => {
                return Some(at);
            }
            '"' => is_in_quotation = quotes_are_paired && !is_in_quotation,
            _ => {}
        }
    }
    None
}

/// Returns whether `rest` can follow a value: brackets that close the open containers, then either
/// a comma and the next member, or the end of the outermost object.
fn can_follow_value(mut rest: &str, closers: &[char]) -> bool {
    for &closer in closers.iter().rev() {
        rest = rest.trim_start();
        let after_comma = rest.strip_prefix(',').map(str::trim_start);
        match (
            after_comma.unwrap_or(rest).strip_prefix(closer),
            after_comma,
        ) {
            (Some(after_closer), _) => rest = after_closer,
            (None, None) => return false,
            (None, Some(next)) if closer == '}' => return KEY.is_match(next),
            (None, Some(next)) => {
                let is_literal = ["true", "false", "null"]
                    .iter()
                    .any(|word| next.starts_with(word));
                return is_literal
                    || next.starts_with(|c: char| "\"{[-".contains(c) || c.is_ascii_digit());
            }
        }
    }
    true
}

/// Decodes the content of a string, and keeps every character that is not part of a valid escape.
/// Also returns whether the result is a guess.
///
/// Invalid content is a guess if it also has valid escapes, which may be meant literally. It is
/// also a guess if its quotes are unpaired or surround a key, because it may then end elsewhere.
fn decode(content: &str) -> (String, bool) {
    static ESCAPES: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?:\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})+"#).expect("the pattern is valid")
    });
    let unescape = |text: &str| serde_json::from_str::<String>(&format!("\"{text}\"")).ok();
    if let Some(text) = unescape(content) {
        return (text, false);
    }
    let text = ESCAPES.replace_all(content, |escapes: &regex_lite::Captures| {
        unescape(&escapes[0]).unwrap_or_else(|| escapes[0].to_owned())
    });
    let has_unpaired_quote = content.matches('"').count() % 2 == 1;
    let is_guess = text != content || has_unpaired_quote || content.contains("\":");
    (text.into_owned(), is_guess)
}
