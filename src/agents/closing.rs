//! The one JSON object with which an agent may end its last words.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::model::attempt::Verdict;

/// How many lines that open an object are tried, from the end.
const MOST_TRIES: usize = 200;
const KEYS: [&str; 5] = [
    "decision",
    "commit_message",
    "question",
    "concerns",
    "cost_usd",
];

#[derive(Debug, Default, PartialEq)]
pub struct Closing {
    /// The words before the object; all of them, if there is none.
    pub prose: String,
    pub verdict: Option<Verdict>,
    pub commit_message: Option<String>,
    pub question: Option<String>,
    pub concerns: Vec<String>,
    pub cost_usd: Option<f64>,
    /// Then the object may be an example, and not meant for us.
    pub has_other_keys: bool,
}

impl Closing {
    /// Only an object at the very end counts: an earlier one may be quoted from the briefing or the work.
    pub fn of(last_words: &str) -> Self {
        let ours = last_object(last_words)
            .filter(|(_, _, fields)| KEYS.iter().any(|key| fields.contains_key(*key)));
        let Some((before, source, fields)) = ours else {
            return Self {
                prose: last_words.trim().to_owned(),
                ..Self::default()
            };
        };
        let cost_usd = fields.get("cost_usd").and_then(Value::as_f64);
        if fields.len() == 1
            && cost_usd.is_some()
            && last_object(before).is_some_and(|(.., it)| !it.contains_key("cost_usd"))
        {
            // A wrapper's line after the agent's own.
            return Self {
                cost_usd,
                ..Self::of(before)
            };
        }
        let text = |value: &Value| {
            value
                .as_str()
                .map(str::trim)
                .filter(|text| !text.is_empty())
                .map(str::to_owned)
        };
        let concerns = match fields.get("concerns") {
            Some(Value::Array(list)) => list.iter().filter_map(text).collect(),
            other => other.and_then(text).into_iter().collect(),
        };
        Self {
            prose: before.trim().to_owned(),
            // From the source, so that a repeated `decision` is no verdict.
            verdict: serde_json::from_str(source).ok(),
            commit_message: fields.get("commit_message").and_then(text),
            question: fields.get("question").and_then(text),
            concerns,
            cost_usd,
            has_other_keys: fields
                .keys()
                .any(|key| !KEYS.contains(&key.as_str()) && key != "reason"),
        }
    }
}

/// What comes before the object and its fence, the object's source, and its fields.
fn last_object(text: &str) -> Option<(&str, &str, Map<String, Value>)> {
    let is_fence = |c: char| c == '`' || c == '~';
    let body = text.trim_end().trim_end_matches(is_fence).trim_end();
    if !body.ends_with('}') {
        return None;
    }
    let line_starts = body.rmatch_indices('\n').map(|(at, _)| at + 1).chain([0]);
    let openings = line_starts.filter_map(|at| {
        let line = body[at..]
            .trim_start_matches([' ', '\t'])
            .trim_start_matches(is_fence);
        let source = line
            .strip_prefix("json")
            .unwrap_or(line)
            .trim_start_matches(' ');
        source.starts_with('{').then_some((at, source))
    });
    let (at, source, fields) = openings
        .take(MOST_TRIES)
        .find_map(|(at, source)| Some((at, source, serde_json::from_str(source).ok()?)))?;
    let before = body[..at].trim_end();
    let last_line = before.rfind('\n').map_or(0, |end| end + 1);
    let is_fenced = body.len() < text.trim_end().len()
        && before[last_line..].trim_start().starts_with(is_fence);
    Some((
        if is_fenced {
            &before[..last_line]
        } else {
            before
        },
        source,
        fields,
    ))
}

/// `text` as a JSON object of this shape.
pub(super) fn json_object<T: DeserializeOwned>(text: &str) -> Option<T> {
    // serde would also fill a struct from an array.
    text.trim_start()
        .starts_with('{')
        .then(|| serde_json::from_str(text).ok())?
}

/// The cost that a command gives in its closing object, or else on a line of its own.
pub(super) fn cost_in(stdout: &str) -> Option<f64> {
    #[derive(Deserialize)]
    struct Cost {
        #[serde(alias = "total_cost_usd")]
        cost_usd: f64,
    }
    let on_a_line = || {
        stdout
            .lines()
            .rev()
            .find_map(json_object::<Cost>)
            .map(|line| line.cost_usd)
    };
    Closing::of(stdout)
        .cost_usd
        .or_else(on_a_line)
        .filter(|cost| *cost >= 0.0)
}
