//! Project memory: docs, handbooks and diaries.

pub mod diary;
pub mod doc;
pub mod handbook;

use schemars::JsonSchema;
use serde::Deserialize;

use super::base::page::PageArgs;
use crate::error::{Error, Result};
use crate::model::NamespaceId;
use crate::model::memory::Query;

#[derive(Deserialize, JsonSchema)]
pub struct SearchArgs {
    pub namespace_id: NamespaceId,
    pub query: String,
    #[serde(flatten)]
    pub page: PageArgs,
}

impl SearchArgs {
    fn query(&self) -> Result<Query> {
        Query::new(&self.query)
            .ok_or_else(|| Error::invalid("query is blank.", "Give a word or two to look for."))
    }
}
