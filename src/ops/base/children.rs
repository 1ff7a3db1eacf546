//! The one owner of the commands and agents that agentflow starts, and of what they leave running.
//!
//! A child is recorded before its program starts, so no crash leaves one that nobody can find. Its keeper holds a file
//! lock, which dies with the keeper's process: a child whose keeper's lock is free is a survivor, which anybody may end.
//! A process id could not tell that, since it means nothing in another PID namespace.

use std::path::Path;

use super::context::Context;
use super::locks;
use crate::error::Result;
use crate::git::Lock;
use crate::model::random_id;
use crate::process::{self, Child, Command, Group};
use crate::store::{ChildRow, Store};

/// Answers for some children. Dropping it ends them, with all that they left running.
pub struct Keeper {
    store: Store,
    name: String,
    /// With the ids of their rows.
    children: std::cell::RefCell<Vec<(i64, Group)>>,
    _lock: Lock,
}

impl Keeper {
    pub fn new(cx: &Context) -> Result<Self> {
        Self::named(cx, &random_id("keeper-")?)
    }

    /// For a keeper that others ask after. Nobody else may be using the name.
    pub fn named(cx: &Context, name: &str) -> Result<Self> {
        let _lock = Lock::acquire(&locks::folder(cx), name, || true)?;
        Ok(Self {
            store: cx.store.clone(),
            name: name.to_owned(),
            children: Default::default(),
            _lock,
        })
    }

    pub fn spawn(&self, command: &Command) -> Result<Child> {
        let (store, name, mut recorded) = (&self.store, &self.name, None);
        let child = process::spawn_recorded(command, |group| {
            recorded = Some((
                store.write(|tx| tx.add_child(name, &command.dir, group))?,
                group.clone(),
            ));
            Ok(())
        });
        let group = child.as_ref().ok().map(Child::group);
        self.children
            .borrow_mut()
            .extend(recorded.map(|(id, first)| (id, group.unwrap_or(first))));
        child
    }

    /// Ends its children so far, with all that they left running.
    pub fn end_children(&self) {
        let children = self.children.take();
        children.iter().for_each(|(_, group)| group.end());
        self.forget(&children);
    }

    /// What its children left running goes on until [`end_all_in`] their folder.
    pub fn leave_to_worktree(self) -> Result<()> {
        let (gone, lasting): (Vec<_>, Vec<_>) = self
            .children
            .take()
            .into_iter()
            .partition(|(_, group)| group.is_empty());
        self.forget(&gone);
        lasting
            .iter()
            .try_for_each(|(id, _)| self.store.write(|tx| tx.leave_child_to_its_folder(*id)))
    }

    /// What its children left running is no longer ours to end.
    pub fn let_go(self) {
        self.forget(&self.children.take());
    }

    fn forget(&self, children: &[(i64, Group)]) {
        if !children.is_empty() {
            let forgotten = self
                .store
                .write(|tx| children.iter().try_for_each(|(id, _)| tx.forget_child(*id)));
            forgotten.unwrap_or_else(|error| tracing::debug!("a child's row stays: {error}"));
        }
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        self.end_children();
    }
}

/// Whether a living process has the keeper of that name.
pub fn is_kept(cx: &Context, name: &str) -> bool {
    Lock::holder(&locks::folder(cx), name).is_some()
}

/// Ends the children of every keeper that has died, in every project.
pub fn end_survivors(cx: &Context) -> Result<()> {
    end_where(cx, |child| is_survivor(cx, child))
}

pub fn end_survivors_of(cx: &Context, keeper: &str) -> Result<()> {
    end_where(cx, |child| {
        child.keeper.as_deref() == Some(keeper) && is_survivor(cx, child)
    })
}

pub fn end_survivors_in(cx: &Context, dir: &Path) -> Result<()> {
    end_where(cx, |child| {
        Path::new(&child.dir) == dir && is_survivor(cx, child)
    })
}

/// Ends the survivors in `dir`, and what set-ups left there. It must come before the folder goes.
pub fn end_all_in(cx: &Context, dir: &Path) -> Result<()> {
    end_where(cx, |child| {
        Path::new(&child.dir) == dir && (child.keeper.is_none() || is_survivor(cx, child))
    })
}

fn is_survivor(cx: &Context, child: &ChildRow) -> bool {
    child
        .keeper
        .as_ref()
        .is_some_and(|keeper| !is_kept(cx, keeper))
}

fn end_where(cx: &Context, wanted: impl Fn(&ChildRow) -> bool) -> Result<()> {
    for child in cx
        .store
        .read(|db| db.children())?
        .into_iter()
        .filter(wanted)
    {
        // A keeper that ended well since the list was read has let go of its children, or handed them over.
        let is_unchanged = |now: &ChildRow| now.id == child.id && now.keeper == child.keeper;
        if !cx.store.read(|db| db.children())?.iter().any(is_unchanged) {
            continue;
        }
        cx.call.step_aside();
        child.group.end();
        cx.store.write(|tx| tx.forget_child(child.id))?;
        // Letting go of a lock removes its file.
        drop(
            child
                .keeper
                .map(|keeper| Lock::try_acquire(&locks::folder(cx), &keeper)),
        );
    }
    Ok(())
}
