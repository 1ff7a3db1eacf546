//! Queries for project memory: docs, worker handbooks and diaries.

mod diary;
mod doc;
mod handbook;
