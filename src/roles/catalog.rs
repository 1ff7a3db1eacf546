//! The trees a project has: the three built in, under those of its own.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::OnceLock;

use super::leaves;
use crate::bt::Tree;
use crate::config::{self, TREES_FOLDER};
use crate::error::{Code, Error, Result};
use crate::model::text::{clip, some_of};
use crate::model::{Namespace, NamespaceId, near_matches};
use crate::ops::Context;
use crate::ops::base::trust;
use crate::ops::views::lookup;

pub const LEADER: &str = "leader-default";
pub const WORKER: &str = "worker-default";
pub const REVIEWER: &str = "reviewer-default";

const BUILT_IN: [(&str, &str); 3] = [
    (LEADER, include_str!("../../trees/leader-default.json")),
    (WORKER, include_str!("../../trees/worker-default.json")),
    (REVIEWER, include_str!("../../trees/reviewer-default.json")),
];

pub struct Trees(BTreeMap<String, Entry>);

pub(super) struct Entry {
    text: Result<Cow<'static, str>>,
    /// Parsed on first use, so that a tick pays only for the trees it reaches.
    parsed: OnceLock<Result<Tree>>,
}

impl Trees {
    /// With the project's files as they are now. Tools use these, since a tree can do nothing that a tool cannot.
    pub(super) fn on_disk(namespace: Option<&Namespace>) -> Result<Self> {
        files_of(namespace).map(Self::with)
    }

    /// With the versions that a person trusted, for the runner, whose trees spawn agents.
    pub fn trusted(cx: &Context, ns: &NamespaceId) -> Result<Self> {
        let namespace = lookup::namespace(cx, ns)?;
        let trusted = trust::in_force(cx, &namespace)?.trees().clone();
        let is_trusted = |(name, text): (&String, &Result<String>)| {
            text.as_ref().is_ok_and(|text| {
                trusted
                    .get(name)
                    .is_some_and(|stored| stored.lines().eq(text.lines()))
            })
        };
        if !files_of(Some(&namespace))
            .is_ok_and(|files| files.len() == trusted.len() && files.iter().all(is_trusted))
        {
            cx.warn(format!("{TREES_FOLDER} has changed; the runner ignores that until `agentflow trust` is run."));
        }
        let trees = Self::with(trusted.into_iter().map(|(name, text)| (name, Ok(text))));
        let trust_again = "Mend or remove that file, then run `agentflow trust`.";
        trees
            .check_defaults()
            .map_err(|error| error.with_hint(trust_again))?;
        Ok(trees)
    }

    fn with(files: impl IntoIterator<Item = (String, Result<String>)>) -> Self {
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

    pub fn has_built_in_leader(&self) -> bool {
        self.0.get(LEADER).is_some_and(Entry::is_built_in)
    }

    /// Refuses if a faulty file stands in for one of the three.
    pub(super) fn check_defaults(&self) -> Result<()> {
        BUILT_IN
            .iter()
            .try_for_each(|(name, _)| self.get(name).map(drop))
    }

    pub(super) fn get(&self, name: &str) -> Result<&Tree> {
        self.0
            .get(name)
            .ok_or_else(|| self.unknown(name))?
            .tree(name)
    }

    /// By name.
    pub(super) fn entries(&self) -> impl Iterator<Item = (&String, &Entry)> {
        self.0.iter()
    }

    fn unknown(&self, name: &str) -> Error {
        let offer = match near_matches(name, self.0.keys()).first() {
            Some(near) => format!("Did you mean {near:?}?"),
            None => format!("There are: {}.", some_of(self.0.keys())),
        };
        Error::new(
            Code::NotFound,
            format!("There is no tree {:?}. {offer}", clip(name, 256)),
            format!(
                "bt_list_trees lists them; with namespace_id, also those in that project's {TREES_FOLDER}."
            ),
        )
    }
}

impl Entry {
    pub fn is_built_in(&self) -> bool {
        matches!(self.text, Ok(Cow::Borrowed(_)))
    }

    pub fn tree(&self, name: &str) -> Result<&Tree> {
        let parse = || {
            let text = self.text.as_ref().map_err(|error| Error {
                code: Code::ConfigInvalid,
                ..error.clone()
            })?;
            Tree::parse(text, &leaves::vocabulary()).map_err(|problems| {
                let faults: Vec<_> = problems
                    .iter()
                    .take(3)
                    .map(|it| format!("At {}: {}", it.path, it.message))
                    .collect();
                Error::new(
                    Code::ConfigInvalid,
                    format!(
                        "{TREES_FOLDER}/{name}.json does not load. {}",
                        faults.join(" ")
                    ),
                    "Mend or remove that file; bt_validate_tree lists every fault in its text.",
                )
            })
        };
        self.parsed
            .get_or_init(parse)
            .as_ref()
            .map_err(Error::clone)
    }
}

fn files_of(namespace: Option<&Namespace>) -> Result<BTreeMap<String, Result<String>>> {
    Ok(namespace
        .and_then(Namespace::workdir)
        .map(config::tree_files)
        .transpose()?
        .unwrap_or_default())
}
