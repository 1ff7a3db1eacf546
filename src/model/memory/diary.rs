//! Diaries, and the parsing of their dates. Each worker has a diary in which its agents record what
//! they did, and the leader has one for its decisions. Entries are grouped by day.

use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::{DagId, NamespaceId, TaskId, Timestamp, WorkerId};

/// One entry in a worker's diary.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DiaryEntry {
    pub worker_id: WorkerId,
    /// The day that the entry belongs to, as `YYYY-MM-DD`.
    pub date: String,
    pub task_id: TaskId,
    pub content: String,
    pub tags: Vec<String>,
    pub created_at: Timestamp,
}

/// One day of a worker's diary, as tools return it. The top-level fields combine all of the day's
/// entries, and `entries` lists them separately.
#[derive(Debug, Serialize)]
pub struct WorkerDay {
    worker_id: WorkerId,
    namespace_id: NamespaceId,
    date: String,
    /// The task of the latest entry that names one.
    task_id: TaskId,
    content: String,
    tags: Vec<String>,
    created_at: Timestamp,
    entries: Vec<DayEntry>,
}

/// One entry of a `WorkerDay`, without the worker and the date.
#[derive(Debug, Serialize)]
struct DayEntry {
    task_id: TaskId,
    content: String,
    tags: Vec<String>,
    created_at: Timestamp,
}

impl WorkerDay {
    /// Combines the entries of one worker and one date, which must be sorted oldest first. Returns
    /// `None` if there are no entries.
    pub fn of(namespace_id: &NamespaceId, entries: Vec<DiaryEntry>) -> Option<Self> {
        let first = entries.first()?;
        Some(Self {
            worker_id: first.worker_id.clone(),
            namespace_id: namespace_id.clone(),
            date: first.date.clone(),
            task_id: entries
                .iter()
                .rev()
                .find_map(|entry| entry.task_id.non_empty())
                .cloned()
                .unwrap_or_default(),
            content: entries
                .iter()
                .map(|entry| entry.content.as_str())
                .collect::<Vec<_>>()
                .join("\n---\n"),
            tags: entries
                .iter()
                .flat_map(|entry| entry.tags.clone())
                .collect(),
            created_at: first.created_at,
            entries: entries
                .into_iter()
                .map(|entry| DayEntry {
                    task_id: entry.task_id,
                    content: entry.content,
                    tags: entry.tags,
                    created_at: entry.created_at,
                })
                .collect(),
        })
    }
}

/// One day of the leader's diary.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LeaderDay {
    pub namespace_id: NamespaceId,
    pub date: String,
    pub entries: Vec<LeaderEntry>,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

/// One entry in the leader's diary: a note and the time when it was written.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LeaderEntry {
    #[serde(flatten)]
    pub note: LeaderNote,
    pub timestamp: Timestamp,
}

/// The part of an entry that the leader writes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct LeaderNote {
    /// Usually decision, rework, dag_complete or note.
    #[serde(rename = "type")]
    pub kind: String,
    pub dag_id: DagId,
    pub task_id: TaskId,
    pub title: String,
    pub content: String,
    pub tags: Vec<String>,
}

/// The accepted date formats. A numeric day and month are never accepted before the year, because
/// `01/02/2026` could mean January or February.
const DATE_FORMATS: [&str; 7] = [
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%Y年%m月%d日",
    "%B %d, %Y",
    "%B %d %Y",
    "%d %B %Y",
];
/// The accepted formats for a time of day that follows the date.
const TIME_FORMATS: [&str; 2] = ["%H:%M:%S%.f", "%H:%M"];

/// Parses a diary date in any of the formats that models commonly send, and returns it as
/// `YYYY-MM-DD`. A time with an offset is converted to UTC first, because diary days are in UTC.
pub fn parse_date(text: &str) -> Option<String> {
    let text = text.trim();
    let is_number = text.bytes().all(|byte| byte.is_ascii_digit());
    let day = if is_number {
        from_digits(text)
    } else {
        DATE_FORMATS.iter().find_map(|day| from_format(text, day))
    }?;
    (1000..=9999).contains(&day.year()).then(|| day.to_string())
}

/// Parses `YYYYMMDD`, or a Unix time in seconds or milliseconds.
fn from_digits(digits: &str) -> Option<NaiveDate> {
    match digits.len() {
        8 => NaiveDate::parse_from_str(digits, "%Y%m%d").ok(),
        10 => Some(DateTime::from_timestamp(digits.parse().ok()?, 0)?.date_naive()),
        13 => Some(DateTime::from_timestamp_millis(digits.parse().ok()?)?.date_naive()),
        _ => None,
    }
}

/// Parses a date in `day_format`, optionally followed by a time of day and a UTC offset.
fn from_format(text: &str, day_format: &str) -> Option<NaiveDate> {
    let (day, rest) = NaiveDate::parse_and_remainder(text, day_format).ok()?;
    if rest.is_empty() {
        return Some(day);
    }
    let time = rest.strip_prefix(['T', 't', ' '])?;
    let instant = format!("{day} {}", time.strip_suffix("UTC").unwrap_or(time).trim());
    TIME_FORMATS.iter().find_map(|time| {
        let zoned = DateTime::parse_from_str(&instant, &format!("%F {time}%#z"))
            .map(|instant| instant.naive_utc());
        zoned
            .or_else(|_| NaiveDateTime::parse_from_str(&instant, &format!("%F {time}")))
            .ok()
            .map(|utc| utc.date())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_common_format_gives_the_same_date() {
        for text in [
            "2026-03-05",
            " 2026-3-5\n",
            "2026/03/05",
            "2026.3.5",
            "20260305",
            "2026年3月5日",
            "March 5, 2026",
            "5 Mar 2026",
            "2026-03-05T10:00:00Z",
            "2026-03-05T10:00:00.123456789+00:00",
            "2026-03-06T07:30:00+08:00",
            "2026-03-04 20:00:00 -0800",
            "2026/03/05 23:59",
            "2026-03-05 10:00:00 UTC",
            "1772704800",
            "1772704800000",
        ] {
            assert_eq!(parse_date(text).as_deref(), Some("2026-03-05"), "{text}");
        }
    }

    #[test]
    fn impossible_and_ambiguous_dates_are_rejected() {
        for text in [
            "",
            "friday",
            "2026-02-30",
            "03/05/2026",
            "26-03-05",
            "2026-03",
            "2026-03-051",
            "2026-03-05 soon",
        ] {
            assert_eq!(parse_date(text), None, "{text}");
        }
    }
}
