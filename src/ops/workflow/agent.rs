//! A step that spawns a worker, as the runner would.

use std::collections::BTreeMap;

use super::perform::Job;
use crate::error::{Error, Result};
use crate::model::workflow::{Ending, Run};
use crate::ops::Context;

pub(super) fn missing(_cx: &Context, _run: &Run) -> BTreeMap<usize, String> {
    BTreeMap::new()
}

pub(super) fn run(_cx: &Context, _job: &Job) -> Result<Ending> {
    Err(Error::internal("Agent steps are not connected yet."))
}
