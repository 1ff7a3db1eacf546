//! The `--project` flag, which most commands accept.

use crate::error::Result;
use crate::model::Namespace;
use crate::ops::{self, Context};

#[derive(clap::Args)]
pub struct ProjectFlag {
    /// The project's id [default: the project that contains this directory]
    #[arg(long = "project", visible_alias = "namespace", value_name = "ID")]
    pub id: Option<String>,
}

impl ProjectFlag {
    /// Returns the project that the flag names, or else the one that contains the current
    /// directory.
    pub fn resolve(&self, cx: &Context) -> Result<Namespace> {
        ops::base::project::named_or_current(cx, self.id.as_deref())
    }
}
