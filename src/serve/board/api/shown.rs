//! Refuses an action if what its dialog showed is no longer true. Every POST request can carry a
//! [`Shown`] beside its own arguments.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::error::{Code, Error, Result};
use crate::model::NamespaceId;
use crate::model::comment::Comment;
use crate::ops::base::locks::TaskLock;
use crate::ops::{Context, comments, views};

/// The arguments that all POST requests share.
#[derive(Deserialize)]
pub struct Envelope {
    project: NamespaceId,
    #[serde(default)]
    shown: Shown,
}

/// What the person saw when they decided.
#[derive(Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Shown {
    /// Fields of the reply of `/task`.
    task: Option<ShownFields>,
    /// Fields of the reply of `/review`.
    dag: Option<ShownFields>,
    /// The saved drafts that the action sends. If one is gone, another tab has sent it.
    drafts: Vec<Comment>,
}

/// Some fields of a task or a DAG, with the values that they had.
#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct ShownFields {
    id: String,
    fields: Value,
}

impl Envelope {
    /// Returns an error unless everything in `shown` is still true.
    pub fn guard_unchanged(self, cx: &Context) -> Result<()> {
        let ns = &self.project;
        let Shown { task, dag, drafts } = self.shown;
        if let Some(shown) = task {
            let id = shown.id.as_str().into();
            // A submission or a landing that is under way would change the task after the check.
            drop(TaskLock::wait_for(cx, ns, &id)?);
            let task = views::task_detail(cx, ns, &id)?;
            if !shown.still_holds_for(&task) {
                return Err(outdated(format!(
                    "The task {:?} has changed since you opened this. Its status is now: {}.",
                    shown.id, task.standing
                )));
            }
        }
        if let Some(shown) = dag
            && !shown.still_holds_for(&views::dag_review(cx, ns, &shown.id.as_str().into())?)
        {
            return Err(outdated(format!(
                "The DAG {:?} has changed since you opened this.",
                shown.id
            )));
        }
        if !comments::are_still_drafts(cx, ns, &drafts)? {
            return Err(outdated(
                "This text has been sent or changed in another tab.".into(),
            ));
        }
        Ok(())
    }
}

impl ShownFields {
    fn still_holds_for(&self, current: &impl Serialize) -> bool {
        serde_json::to_value(current).is_ok_and(|current| contains(&current, &self.fields))
    }
}

/// Returns whether `whole` has every field of `part` with the same value, at any depth.
fn contains(whole: &Value, part: &Value) -> bool {
    match part {
        Value::Object(fields) => fields
            .iter()
            .all(|(name, value)| contains(&whole[name], value)),
        _ => whole == part,
    }
}

/// Returns the error for an action on something that is no longer as the page showed it.
pub fn outdated(message: String) -> Error {
    let hint = "Nothing was changed. Look at the page again before you decide.";
    Error::new(Code::Superseded, message, hint)
}
