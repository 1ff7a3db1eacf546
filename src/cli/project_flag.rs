//! `--project`, which most commands take.

use crate::error::Result;
use crate::model::Namespace;
use crate::ops::{self, Context};

#[derive(clap::Args)]
pub struct ProjectFlag {
    /// The project's id [default: the one this directory lies in]
    #[arg(long = "project", visible_alias = "namespace", value_name = "ID")]
    pub id: Option<String>,
}

impl ProjectFlag {
    pub fn resolve(&self, cx: &Context) -> Result<Namespace> {
        ops::base::project::named_or_here(cx, self.id.as_deref())
    }
}
