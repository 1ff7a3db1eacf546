//! The behavior trees that are available to a project: the three built-in trees and the project's
//! own tree files. A file with the name of a built-in tree replaces that tree.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::OnceLock;

use super::leaves;
use crate::bt::Tree;
use crate::config::{self, TREES_FOLDER};
use crate::error::{Code, Error, Fault, Result};
use crate::model::text::{clip, short_list};
use crate::model::{Namespace, NamespaceId, near_matches};
use crate::ops::Context;
use crate::ops::base::trust;
use crate::ops::views::lookup;

/// The name of the leader's default tree.
pub const LEADER: &str = "leader-default";
/// The name of the worker's default tree.
pub const WORKER: &str = "worker-default";
/// The name of the reviewer's default tree.
pub const REVIEWER: &str = "reviewer-default";

/// The name and the JSON text of each built-in tree.
const BUILT_IN: [(&str, &str); 3] = [
    (LEADER, include_str!("../../trees/leader-default.json")),
    (WORKER, include_str!("../../trees/worker-default.json")),
    (REVIEWER, include_str!("../../trees/reviewer-default.json")),
];

/// A project's behavior trees, by name.
pub struct Trees(BTreeMap<String, Entry>);

/// One tree, which may be invalid.
pub(super) struct Entry {
    /// The JSON text, or the error from reading its file. The text is borrowed for a built-in tree
    /// and owned for a project's file.
    text: Result<Cow<'static, str>>,
    /// The parsed tree. Parsing happens on first use, so a tick parses only the trees it reaches.
    parsed: OnceLock<Result<Tree>>,
}

impl Trees {
    /// Loads the trees from the project's current files, whether or not they are trusted. The MCP
    /// tools use these, which is safe because a tree that a tool ticks can do no more than the
    /// tools can.
    pub(super) fn on_disk(namespace: Option<&Namespace>) -> Result<Self> {
        project_files(namespace).map(Self::from_files)
    }

    /// Loads the versions of the trees that the user has trusted. The runner uses these, because
    /// its trees spawn agents. Warns if the files on disk differ from the trusted versions.
    pub fn trusted(cx: &Context, ns: &NamespaceId) -> Result<Self> {
        let namespace = lookup::namespace(cx, ns)?;
        let trusted = trust::effective_config(cx, &namespace)?.trees().clone();
        let is_trusted = |(name, text): (&String, &Result<String>)| {
            text.as_ref().is_ok_and(|text| {
                trusted
                    .get(name)
                    .is_some_and(|stored| stored.lines().eq(text.lines()))
            })
        };
        let is_unchanged = project_files(Some(&namespace))
            .is_ok_and(|files| files.len() == trusted.len() && files.iter().all(is_trusted));
        if !is_unchanged {
            cx.warn(format!(
                "{TREES_FOLDER} has changed since it was trusted. The runner ignores the changes \
                 until `agentflow trust` is run."
            ));
        }
        let trees = Self::from_files(trusted.into_iter().map(|(name, text)| (name, Ok(text))));
        let hint = "Fix or remove that file, then run `agentflow trust`.";
        trees
            .check_defaults()
            .map_err(|error| error.with_hint(hint))?;
        Ok(trees)
    }

    /// Combines the built-in trees with `files`. A file replaces the built-in tree of the same
    /// name.
    fn from_files(files: impl IntoIterator<Item = (String, Result<String>)>) -> Self {
        let built_in = BUILT_IN
            .into_iter()
            .map(|(name, text)| (name.to_owned(), Ok(Cow::Borrowed(text))));
        let all = built_in.chain(
            files
                .into_iter()
                .map(|(name, text)| (name, text.map(Cow::Owned))),
        );
        Self(
            all.map(|(name, text)| {
                (
                    name,
                    Entry {
                        text,
                        parsed: OnceLock::new(),
                    },
                )
            })
            .collect(),
        )
    }

    /// Returns whether the project uses the built-in leader tree instead of its own.
    pub fn has_built_in_leader(&self) -> bool {
        self.0.get(LEADER).is_some_and(Entry::is_built_in)
    }

    /// Fails if an invalid file replaces one of the three built-in trees.
    pub(super) fn check_defaults(&self) -> Result<()> {
        BUILT_IN
            .iter()
            .try_for_each(|(name, _)| self.get(name).map(drop))
    }

    /// Returns the parsed tree `name`. Fails if there is no such tree or if it is invalid.
    pub(super) fn get(&self, name: &str) -> Result<&Tree> {
        self.0
            .get(name)
            .ok_or_else(|| self.unknown_tree_error(name))?
            .tree(name)
    }

    /// Returns all trees, sorted by name.
    pub(super) fn entries(&self) -> impl Iterator<Item = (&String, &Entry)> {
        self.0.iter()
    }

    /// Builds the error for an unknown tree name, which suggests a similar name or lists the trees.
    fn unknown_tree_error(&self, name: &str) -> Error {
        let suggestion = match near_matches(name, self.0.keys()).first() {
            Some(near) => format!("Did you mean {near:?}?"),
            None => format!("The available trees are: {}.", short_list(self.0.keys())),
        };
        Error::new(
            Code::NotFound,
            format!("There is no tree {:?}. {suggestion}", clip(name, 256)),
            format!(
                "Call bt_list_trees to list the trees. Give it namespace_id to include those in \
                 that project's {TREES_FOLDER}."
            ),
        )
    }
}

impl Entry {
    pub fn is_built_in(&self) -> bool {
        matches!(self.text, Ok(Cow::Borrowed(_)))
    }

    /// Returns the parsed tree, parsing it on the first call. `name` is used in the error message.
    pub fn tree(&self, name: &str) -> Result<&Tree> {
        let parse = || {
            let text = self.text.as_ref().map_err(|error| Error {
                code: Code::ConfigInvalid,
                ..error.clone()
            })?;
            Tree::parse(text, &leaves::vocabulary()).map_err(|problems| {
                let details: Vec<_> = problems
                    .iter()
                    .take(3)
                    .map(|problem| format!("At {}: {}", problem.path, problem.message))
                    .collect();
                Error::new(
                    Code::ConfigInvalid,
                    format!(
                        "{TREES_FOLDER}/{name}.json is not a valid tree. {}",
                        details.join(" ")
                    ),
                    "Fix or remove that file. Pass its text to bt_validate_tree to list all of \
                     its errors.",
                )
                .with_fault(Fault::NeedsPerson)
            })
        };
        self.parsed
            .get_or_init(parse)
            .as_ref()
            .map_err(Error::clone)
    }
}

/// Reads the project's tree files. There are none without a project or without a repository.
fn project_files(namespace: Option<&Namespace>) -> Result<BTreeMap<String, Result<String>>> {
    Ok(namespace
        .and_then(Namespace::workdir)
        .map(config::tree_files)
        .transpose()?
        .unwrap_or_default())
}
