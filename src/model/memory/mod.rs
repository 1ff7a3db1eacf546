//! A project's long-term memory, which agents write and later agents read. It consists of docs, a
//! handbook and a diary for each worker, and the leader's diary. This module defines those records
//! and the ways to search them.

mod diary;
mod doc;
mod handbook;
mod relevance;
mod search;

pub use diary::{DiaryEntry, LeaderDay, LeaderEntry, LeaderNote, WorkerDay, parse_date};
pub use doc::{Doc, DocSummary};
pub use handbook::{Handbook, HandbookItem, Knowledge, Pitfall};
pub use relevance::most_relevant;
pub use search::{Query, Searchable};
