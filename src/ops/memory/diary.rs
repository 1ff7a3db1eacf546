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

/// A date as the caller sent it.
#[derive(Deserialize, JsonSchema)]
#[schemars(extend("format" = "date"))]
pub struct Date(pub String);

impl Date {
    /// What a write stores.
    fn real(&self) -> Result<String> {
        parse_date(&self.0).ok_or_else(|| {
            let hint = format!(
                "Give date as YYYY-MM-DD. Today is {} in UTC.",
                Timestamp::now().date()
            );
            Error::invalid(
                format!(
                    "date {:?} is not a day of the calendar, year first.",
                    clip(&self.0, 80)
                ),
                hint,
            )
        })
    }

    /// Tries the text as it is first, since the Go release stored any text as a date.
    fn look_up<T>(&self, find: impl Fn(&str) -> Result<Option<T>>) -> Result<Option<T>> {
        match (find(&self.0)?, parse_date(&self.0)) {
            (None, Some(date)) => find(&date),
            (found, _) => Ok(found),
        }
    }

    fn not_among(&self, dates: &[String], whose: &str, list_tool: &str) -> Error {
        let latest = dates
            .iter()
            .take(3)
            .map(|date| format!("{:?}", clip(date, 80)))
            .collect::<Vec<_>>()
            .join(", ");
        let offer = if dates.is_empty() {
            "It is empty.".into()
        } else {
            format!("Its latest dates: {latest}.")
        };
        let message = format!("{whose} has nothing for {:?}. {offer}", clip(&self.0, 80));
        Error::new(
            Code::NotFound,
            message,
            format!("{list_tool} shows the days there are."),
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
        date: date.real()?,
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
        let whose = format!("The diary of {:?}", &*worker_id);
        Err(date.not_among(
            &db.worker_dates(&ns, &worker_id)?,
            &whose,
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
    /// Replies with the new entry only.
    #[serde(default)]
    pub brief: bool,
}

pub fn write_leader(cx: &Context, args: LeaderWriteArgs) -> Result<LeaderDay> {
    let LeaderWriteArgs {
        namespace_id,
        date,
        note,
        brief,
    } = args;
    let date = date.real()?;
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
            None => Err(date.not_among(
                &db.leader_dates(&ns)?,
                "The leader's diary",
                "leader_diary_list",
            )),
        }
    })
}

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

/// Reads only the days that fit on the page. `dates` are latest first.
fn page_of_days<T: Serialize>(
    cx: &Context,
    page: &PageArgs,
    dates: &[String],
    day: impl Fn(&str) -> Result<T>,
) -> Result<Page> {
    let last: Option<String> = page.position()?;
    let mut writer = PageWriter::new(cx, page);
    for date in dates
        .iter()
        .filter(|&date| last.as_ref().is_none_or(|last| date < last))
    {
        if !(if page.brief {
            writer.push(&json!({"date": date}), date)
        } else {
            writer.push(&day(date)?, date)
        })? {
            break;
        }
    }
    writer.finish("diaries", dates.len())
}
