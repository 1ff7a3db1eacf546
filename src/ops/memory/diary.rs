//! The diary tools. Each worker has a diary and so does the leader. Entries are grouped by date,
//! and can only be added.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::error::{Code, Error, Result};
use crate::model::memory::{DiaryEntry, LeaderDay, LeaderEntry, LeaderNote, WorkerDay, parse_date};
use crate::model::text::clip;
use crate::model::{NamespaceId, TaskId, Timestamp, WorkerId};
use crate::ops::Context;
use crate::ops::base::args::WholeListArgs;
use crate::ops::base::page::{Page, PageArgs, PageWriter};

/// A date as the caller sent it, not yet validated.
#[derive(Deserialize, JsonSchema)]
#[schemars(extend("format" = "date"))]
pub struct Date(pub String);

impl Date {
    /// Returns the date as YYYY-MM-DD, or an error if it is not a valid date.
    fn normalized(&self) -> Result<String> {
        parse_date(&self.0).ok_or_else(|| {
            let hint = format!(
                "Give date as YYYY-MM-DD. Today is {} in UTC.",
                Timestamp::now().date()
            );
            Error::invalid(
                format!(
                    "date {:?} is not a valid date in year-month-day order.",
                    clip(&self.0, 80)
                ),
                hint,
            )
        })
    }

    /// Calls `find` with the date exactly as it was sent and, if that finds nothing, with its
    /// normalized form. The exact text comes first because the Go release accepted any text as a
    /// date.
    fn look_up<T>(&self, find: impl Fn(&str) -> Result<Option<T>>) -> Result<Option<T>> {
        match (find(&self.0)?, parse_date(&self.0)) {
            (None, Some(date)) => find(&date),
            (found, _) => Ok(found),
        }
    }

    /// Builds the error for a date that has no entries. `dates` are the diary's dates, latest
    /// first.
    fn not_found(&self, dates: &[String], diary_name: &str, list_tool: &str) -> Error {
        let latest = dates
            .iter()
            .take(3)
            .map(|date| format!("{:?}", clip(date, 80)))
            .collect::<Vec<_>>()
            .join(", ");
        let suggestion = if dates.is_empty() {
            "The diary is empty.".into()
        } else {
            format!("The most recent dates with entries are {latest}.")
        };
        let message = format!(
            "{diary_name} has no entries for {:?}. {suggestion}",
            clip(&self.0, 80)
        );
        Error::new(
            Code::NotFound,
            message,
            format!("Call {list_tool} to see which days have entries."),
        )
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct WorkerWriteArgs {
    pub namespace_id: NamespaceId,
    pub worker_id: WorkerId,
    /// YYYY-MM-DD, in UTC.
    pub date: Date,
    pub content: String,
    #[serde(default)]
    pub task_id: TaskId,
    #[serde(default)]
    pub tags: Vec<String>,
    /// Reply with this entry only.
    #[serde(default)]
    pub brief: bool,
}

/// Adds an entry to a worker's diary, and returns that day's entries. An entry about an executing
/// task also counts as activity on it, which keeps the task from becoming stale.
pub fn write_worker(cx: &Context, args: WorkerWriteArgs) -> Result<WorkerDay> {
    let WorkerWriteArgs {
        namespace_id: ns,
        worker_id,
        date,
        content,
        task_id,
        tags,
        brief,
    } = args;
    let entry = DiaryEntry {
        worker_id,
        date: date.normalized()?,
        task_id,
        content,
        tags,
        created_at: Timestamp::now(),
    };
    cx.store.write(|tx| {
        tx.worker(&ns, &entry.worker_id)?;
        tx.add_diary_entry(&ns, &entry)?;
        tx.touch_task(&ns, &entry.task_id)?;
        let day = match brief {
            true => WorkerDay::of(&ns, vec![entry]),
            false => tx.find_worker_day(&ns, &entry.worker_id, &entry.date)?,
        };
        day.ok_or_else(|| Error::internal("The diary entry was not stored."))
    })
}

#[derive(Deserialize, JsonSchema)]
pub struct WorkerGetArgs {
    pub namespace_id: NamespaceId,
    pub worker_id: WorkerId,
    pub date: Date,
}

/// Returns a worker's diary entries for one date.
pub fn get_worker(
    cx: &Context,
    WorkerGetArgs {
        namespace_id: ns,
        worker_id,
        date,
    }: WorkerGetArgs,
) -> Result<WorkerDay> {
    cx.store.read(|db| {
        if let Some(day) = date.look_up(|date| db.find_worker_day(&ns, &worker_id, date))? {
            return Ok(day);
        }
        db.worker(&ns, &worker_id)?;
        let diary_name = format!("The diary of {:?}", &*worker_id);
        Err(date.not_found(
            &db.worker_dates(&ns, &worker_id)?,
            &diary_name,
            "worker_diary_list",
        ))
    })
}

#[derive(Deserialize, JsonSchema)]
pub struct WorkerListArgs {
    pub namespace_id: NamespaceId,
    pub worker_id: WorkerId,
    #[serde(flatten)]
    pub page: PageArgs,
}

/// Returns one page of a worker's diary, latest day first.
pub fn list_worker(
    cx: &Context,
    WorkerListArgs {
        namespace_id: ns,
        worker_id,
        page,
    }: WorkerListArgs,
) -> Result<Page> {
    cx.store.read(|db| {
        db.namespace(&ns)?;
        page_of_days(cx, &page, &db.worker_dates(&ns, &worker_id)?, |date| {
            db.find_worker_day(&ns, &worker_id, date)
        })
    })
}

#[derive(Deserialize, JsonSchema)]
pub struct LeaderWriteArgs {
    pub namespace_id: NamespaceId,
    /// YYYY-MM-DD, in UTC.
    pub date: Date,
    #[serde(flatten)]
    pub note: LeaderNote,
    /// Reply with this entry only.
    #[serde(default)]
    pub brief: bool,
}

/// Adds an entry to the leader's diary, and returns that day's entries.
pub fn write_leader(cx: &Context, args: LeaderWriteArgs) -> Result<LeaderDay> {
    let LeaderWriteArgs {
        namespace_id,
        date,
        note,
        brief,
    } = args;
    let date = date.normalized()?;
    cx.store.write(|tx| {
        tx.namespace(&namespace_id)?;
        let old = tx.find_leader_day(&namespace_id, &date)?;
        let now = Timestamp::now_after(old.as_ref().map(|old| old.updated_at).unwrap_or_default());
        let (mut entries, created_at) =
            old.map_or((Vec::new(), now), |old| (old.entries, old.created_at));
        entries.push(LeaderEntry {
            note,
            timestamp: now,
        });
        let mut day = LeaderDay {
            namespace_id,
            date,
            entries,
            created_at,
            updated_at: now,
        };
        tx.save_leader_day(&day)?;
        if brief {
            day.entries.drain(..day.entries.len() - 1);
        }
        Ok(day)
    })
}

#[derive(Deserialize, JsonSchema)]
pub struct LeaderGetArgs {
    pub namespace_id: NamespaceId,
    pub date: Date,
}

/// Returns the leader's diary entries for one date.
pub fn get_leader(
    cx: &Context,
    LeaderGetArgs {
        namespace_id: ns,
        date,
    }: LeaderGetArgs,
) -> Result<LeaderDay> {
    cx.store.read(|db| {
        db.namespace(&ns)?;
        match date.look_up(|date| db.find_leader_day(&ns, date))? {
            Some(day) => Ok(day),
            None => Err(date.not_found(
                &db.leader_dates(&ns)?,
                "The leader's diary",
                "leader_diary_list",
            )),
        }
    })
}

/// Returns one page of the leader's diary, latest day first.
pub fn list_leader(
    cx: &Context,
    WholeListArgs {
        namespace_id: ns,
        page,
    }: WholeListArgs,
) -> Result<Page> {
    cx.store.read(|db| {
        db.namespace(&ns)?;
        page_of_days(cx, &page, &db.leader_dates(&ns)?, |date| {
            db.find_leader_day(&ns, date)
        })
    })
}

/// Builds one page of a diary, calling `read_day` only as often as is needed to fill the page.
/// `dates` must be sorted latest first.
fn page_of_days<T: Serialize>(
    cx: &Context,
    page: &PageArgs,
    dates: &[String],
    read_day: impl Fn(&str) -> Result<T>,
) -> Result<Page> {
    let last: Option<String> = page.position()?;
    let mut writer = PageWriter::new(cx, page);
    for date in dates
        .iter()
        .filter(|&date| last.as_ref().is_none_or(|last| date < last))
    {
        let fits = if page.brief {
            writer.push(&json!({"date": date}), date)?
        } else {
            writer.push(&read_day(date)?, date)?
        };
        if !fits {
            break;
        }
    }
    writer.finish("diaries", dates.len())
}
