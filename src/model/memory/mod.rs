//! What a project remembers: docs, each worker's handbook and diary, and the leader's diary.

mod date;
mod diary;
mod doc;
mod handbook;
mod relevance;
mod search;

pub use date::parse_date;
pub use diary::{DiaryEntry, LeaderDay, LeaderEntry, LeaderNote, WorkerDay};
pub use doc::{Doc, DocSummary};
pub use handbook::{Handbook, Knowledge, Lesson, Pitfall};
pub use relevance::most_relevant;
pub use search::{Query, Searchable};
