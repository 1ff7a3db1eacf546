//! Parses the *closing object*: the JSON object with which an agent may end its final message.
//!
//! The object may be in a code block or inline code, follow a lead-in on the same line, be followed
//! by punctuation, and have the mistakes that `json_repair` accepts. It must come last, because an
//! earlier object may be quoted from the briefing or from the work.

use std::sync::LazyLock;

use regex_lite::Regex;
use serde_json::{Map, Value};

use super::event::{cost, json_object, token_count};
use super::json_repair::{self, Object};
use crate::model::Usage;
use crate::model::attempt::{Decision, Verdict};
use crate::process::cut_middle;

/// How many lines are tried as the start of the object, counting from the end.
const MAX_CANDIDATES: usize = 200;
/// The length above which the middle of a reviewer's prose is left out of the reason for a rework.
const MAX_FEEDBACK_BYTES: usize = 31_000;
/// An object is a closing object only if it has one of these keys, or one of [`USAGE_KEYS`].
const MAIN_KEYS: [&str; 4] = ["decision", "commit_message", "question", "concerns"];
const USAGE_KEYS: [&str; 4] = [
    "cost_usd",
    "input_tokens",
    "cached_input_tokens",
    "output_tokens",
];

/// An agent's final message, split into its prose and the fields of its closing object.
#[derive(Debug, Default, PartialEq)]
pub struct Closing {
    /// The text before the object, or the whole message if it has no closing object.
    pub prose: String,
    /// A reviewer's verdict. For a rework, the reason contains everything that the reviewer said:
    /// its `reason`, then its other keys, then its prose. Its assessment is left empty.
    pub verdict: Option<Verdict>,
    pub commit_message: Option<String>,
    pub question: Option<String>,
    pub concerns: Vec<String>,
    /// The final reviewer's description of what the branch does.
    pub summary: Option<String>,
    /// The requirements that the final reviewer checked.
    pub requirements: Vec<Requirement>,
    /// A reviewer's remarks that do not affect its decision.
    pub notes: Vec<String>,
    /// Whether the object has unexpected keys or is part of a sentence, so that it could also be an
    /// example at the end of a plan.
    pub may_be_example: bool,
}

/// Something that the user asked for, with the reviewer's way to demonstrate it.
#[derive(Clone, Debug, PartialEq)]
pub struct Requirement {
    pub requirement: String,
    pub evidence: Evidence,
    /// Where the change meets the requirement, as `path` or `path:line`.
    pub location: Option<String>,
}

/// The `command` of a requirement.
#[derive(Clone, Debug, PartialEq)]
pub enum Evidence {
    /// The reviewer gave no command.
    Missing,
    /// A shell command, exactly as the reviewer meant it.
    Command(String),
    /// The command was not a valid JSON string, and can be read in more than one way. This is the
    /// likeliest reading. It can be shown, but must not be run.
    Ambiguous(String),
}

impl Closing {
    pub fn parse(message: &str) -> Self {
        let is_main_key = |key: &String| MAIN_KEYS.contains(&key.as_str());
        let is_usage_key = |key: &String| USAGE_KEYS.contains(&key.as_str());
        let mut found = last_object(message);
        let mut prose = message;
        // A wrapper may print a line with the usage after the agent's own message.
        if let Some((before, object)) = &found
            && !object.fields.is_empty()
            && object.fields.keys().all(is_usage_key)
        {
            prose = before;
            found = last_object(before);
        }
        let is_ours = |key: &String| is_main_key(key) || is_usage_key(key);
        let Some((before, object)) = found.filter(|(_, object)| object.fields.keys().any(is_ours))
        else {
            return Self {
                prose: prose.trim().to_owned(),
                ..Self::default()
            };
        };
        let fields = &object.fields;
        let text = |key: &str| fields.get(key).and_then(non_blank);
        let list = |key: &str| {
            entries(fields.get(key))
                .map(as_text)
                .filter(|entry| !is_placeholder(entry))
        };
        let has_lead_in = !before
            .rsplit('\n')
            .next()
            .unwrap_or_default()
            .trim()
            .is_empty();
        Self {
            prose: before.trim().to_owned(),
            verdict: verdict(&object, before.trim()),
            commit_message: text("commit_message"),
            question: text("question").filter(|question| !is_placeholder(question)),
            concerns: list("concerns").collect(),
            summary: text("summary"),
            requirements: entries(fields.get("requirements"))
                .filter_map(|entry| requirement(entry, &object))
                .collect(),
            notes: list("notes").collect(),
            may_be_example: has_lead_in
                || fields.keys().any(|key| !is_ours(key) && key != "reason"),
        }
    }
}

fn verdict(object: &Object, prose: &str) -> Option<Verdict> {
    let fields = &object.fields;
    let decision = match non_blank(fields.get("decision")?)?
        .to_lowercase()
        .trim_end_matches('.')
    {
        "pass" => Decision::Pass,
        "rework" => Decision::Rework,
        _ => return None,
    };
    let mut reason = fields.get("reason").map(as_text).unwrap_or_default();
    // An ellipsis is the reason in the briefing's own example, which the agent has only echoed.
    if object.has_duplicate_keys || reason == "…" {
        return None;
    }
    if decision == Decision::Rework {
        for (key, value) in fields {
            let is_feedback =
                !["decision", "reason"].contains(&&**key) && !USAGE_KEYS.contains(&&**key);
            let text = as_text(value);
            if is_feedback && !text.is_empty() {
                reason += &format!("\n\n{key}:\n{text}");
            }
        }
        if !prose.is_empty() {
            let room = MAX_FEEDBACK_BYTES.saturating_sub(reason.len());
            let heading = if reason.is_empty() {
                ""
            } else {
                "\n\nAbove its verdict, the reviewer wrote:\n"
            };
            reason = [&reason, heading, &cut_middle(prose, room)].concat();
        }
    }
    let reason = reason.trim().to_owned();
    Some(Verdict {
        decision,
        reason,
        assessment: Default::default(),
    })
}

fn requirement(entry: &Value, object: &Object) -> Option<Requirement> {
    let evidence = match &entry["command"] {
        command if is_placeholder(&as_text(command)) && command != "false" => Evidence::Missing,
        Value::String(command) if !object.guessed_strings.contains(command) => {
            Evidence::Command(command.clone())
        }
        Value::String(command) => Evidence::Ambiguous(command.clone()),
        other => Evidence::Ambiguous(other.to_string()),
    };
    let requirement = as_text(entry.get("requirement").unwrap_or(entry));
    (!requirement.is_empty()).then_some(Requirement {
        requirement,
        evidence,
        location: non_blank(&entry["location"]),
    })
}

/// Returns the items of a list. Any other value counts as a list of one item.
fn entries(value: Option<&Value>) -> std::slice::Iter<'_, Value> {
    match value {
        Some(Value::Array(items)) => items.iter(),
        other => other.map_or(&[][..], std::slice::from_ref).iter(),
    }
}

fn non_blank(value: &Value) -> Option<String> {
    let text = value.as_str()?.trim();
    (!text.is_empty()).then(|| text.to_owned())
}

/// Renders any value as plain text, without JSON's quotes and escapes.
fn as_text(value: &Value) -> String {
    let lines: Vec<String> = match value {
        Value::Null => Vec::new(),
        Value::String(text) => vec![text.trim().to_owned()],
        Value::Array(items) => items
            .iter()
            .map(|item| format!("- {}", as_text(item).replace('\n', "\n  ")))
            .collect(),
        Value::Object(fields) => fields
            .iter()
            .map(|(key, value)| format!("{key}: {}", as_text(value)))
            .collect(),
        other => vec![other.to_string()],
    };
    lines.join("\n")
}

/// Returns whether `text` only says that there is nothing to say, as "None" and "N/A" do.
fn is_placeholder(text: &str) -> bool {
    static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
        let nothing = r"none|n/?a|no|null|nil|nothing|false|not applicable|no (\w+ )?(question|concern|note)s?|无|没有";
        let qualifier =
            r" (needed|required|so far|for now|at (this time|the moment))|(\.| [-–—(])[^?]*";
        Regex::new(&format!("(?i)^(({nothing})({qualifier})?)?$")).expect("the pattern is valid")
    });
    PLACEHOLDER.is_match(text.trim_matches(|c: char| !c.is_alphanumeric() && c != '?'))
}

/// Returns the object at the very end of `message`, and the text before it and its Markdown.
fn last_object(message: &str) -> Option<(&str, Object)> {
    static OPENING: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"\{\s*("|$)"#).expect("the pattern is valid"));
    let body = message.trim_end_matches(|c: char| c.is_whitespace() || "`~*_.!;。！".contains(c));
    if !body.ends_with('}') {
        return None;
    }
    // Only the first object on a line is a candidate. A later one is nested or an alternative.
    let mut line_start = body.len() + 1;
    let candidates = body.rsplit('\n').filter_map(|line| {
        line_start -= line.len() + 1;
        let offset = line.find('{').and_then(|_| OPENING.find(line))?.start();
        Some((line_start, line_start + offset))
    });
    let (line_start, start, object) =
        candidates
            .take(MAX_CANDIDATES)
            .find_map(|(line_start, start)| {
                Some((line_start, start, json_repair::parse(&body[start..])?))
            })?;

    let lead_in = body[line_start..start].trim_end();
    let lead_in = lead_in
        .strip_suffix("`json")
        .or(lead_in.strip_suffix("~json"))
        .unwrap_or(lead_in);
    let lead_in = lead_in.trim_end_matches([' ', '\t', '`', '~']);
    if introduces_quotation(lead_in) {
        return None;
    }
    let mut before = &body[..line_start + lead_in.len()];
    let is_fence =
        |text: &str| text.trim_start().starts_with("```") || text.trim_start().starts_with("~~~");
    let previous_line = before.trim_end().rfind('\n').map_or(0, |end| end + 1);
    if is_fence(&message[body.len()..]) && is_fence(&before[previous_line..]) {
        before = &before[..previous_line];
    }
    Some((before, object))
}

/// Returns whether the text before an object on its line marks it as somebody else's: a block quote,
/// a line of a diff, an open quotation, or words such as "the file says".
fn introduces_quotation(lead_in: &str) -> bool {
    static QUOTING: LazyLock<Regex> = LazyLock::new(|| {
        let verbs = "says|said|contains|prints|printed|outputs|returns|returned|reads|wrote|writes|emits|expects";
        let phrases = r"example|e\.g|such as|(end|reply|answer|respond)\w*( \w+){0,2} with";
        let pattern = format!(
            r"(?i)^\s*[>+]|\b({verbs}|{phrases})\b\.?,?(\W+\w+)?[\s:*]*$|(\bnot|cannot|never|n't)( \w+){{0,3}}$"
        );
        Regex::new(&pattern).expect("the pattern is valid")
    });
    lead_in.ends_with(['"', '\'', '“']) || QUOTING.is_match(lead_in)
}

/// Returns the usage that a custom command prints in its closing object, or on lines of their own.
/// The last value of each key counts.
pub(super) fn reported_usage(stdout: &str) -> Option<Usage> {
    let closing = last_object(stdout).map(|(_, object)| Value::Object(object.fields));
    let lines = stdout.lines().rev().filter_map(json_object);
    let mut values = Map::new();
    for object in closing.into_iter().chain(lines) {
        for key in USAGE_KEYS.into_iter().chain(["total_cost_usd"]) {
            if object[key].is_number() {
                values.entry(key).or_insert_with(|| object[key].clone());
            }
        }
    }
    let values = (!values.is_empty()).then_some(Value::Object(values))?;
    Some(Usage {
        input_tokens: token_count(&values["input_tokens"]),
        cached_input_tokens: token_count(&values["cached_input_tokens"]),
        output_tokens: token_count(&values["output_tokens"]),
        cost_usd: cost(&values["cost_usd"]).or(cost(&values["total_cost_usd"])),
    })
}
