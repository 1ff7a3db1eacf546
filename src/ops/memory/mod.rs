//! The tools for project memory, which is what agents write down for later agents: docs, worker
//! handbooks and diaries.

pub mod diary;
pub mod doc;
pub mod handbook;

use schemars::JsonSchema;
use serde::Deserialize;

use super::base::page::PageArgs;
use crate::error::{Error, Result};
use crate::model::NamespaceId;
use crate::model::memory::Query;

/// The arguments of the tools that search docs and handbooks.
#[derive(Deserialize, JsonSchema)]
pub struct SearchArgs {
    pub namespace_id: NamespaceId,
    pub query: String,
    #[serde(flatten)]
    pub page: PageArgs,
}

impl SearchArgs {
    /// Parses the search query, and refuses a blank one.
    fn query(&self) -> Result<Query> {
        Query::new(&self.query).ok_or_else(|| {
            Error::invalid("query is blank.", "Give at least one word to search for.")
        })
    }
}
