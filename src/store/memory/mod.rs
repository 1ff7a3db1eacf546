//! Docs, handbooks and diaries.

mod diary;
mod doc;
mod handbook;
