//! Handbooks. Each worker has one, in which its agents collect knowledge and pitfalls for later
//! agents. The most relevant items are included in the briefing for a task.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Searchable;
use crate::model::{NamespaceId, Timestamp, WorkerId};

/// The handbook of one worker. Items are only ever appended, so they are sorted oldest first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Handbook {
    pub worker_id: WorkerId,
    pub namespace_id: NamespaceId,
    pub scope: String,
    pub tech_stack: Vec<String>,
    pub knowledge: Vec<Knowledge>,
    pub pitfalls: Vec<Pitfall>,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

// A useful fact about the project. A doc comment would appear in the tool schemas.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Knowledge {
    pub topic: String,
    pub content: String,
    pub tags: Vec<String>,
    pub source: String,
}

// A problem that an agent ran into, and its solution. A doc comment would appear in the tool
// schemas.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Pitfall {
    pub scenario: String,
    pub problem: String,
    pub solution: String,
    pub tags: Vec<String>,
    pub source: String,
}

/// A handbook item of either kind: `Knowledge` or `Pitfall`.
pub trait HandbookItem: Clone + Serialize {
    /// The JSON key of the field that `title` returns.
    const TITLE_KEY: &str;

    /// Returns all of the handbook's items of this kind.
    fn all_in(handbook: &Handbook) -> &[Self];
    fn title(&self) -> &str;
    fn searchable(&self) -> Searchable;
}

impl HandbookItem for Knowledge {
    const TITLE_KEY: &str = "topic";

    fn all_in(handbook: &Handbook) -> &[Self] {
        &handbook.knowledge
    }

    fn title(&self) -> &str {
        &self.topic
    }

    fn searchable(&self) -> Searchable {
        Searchable::new(&self.topic, &self.tags, [&self.content])
    }
}

impl HandbookItem for Pitfall {
    const TITLE_KEY: &str = "scenario";

    fn all_in(handbook: &Handbook) -> &[Self] {
        &handbook.pitfalls
    }

    fn title(&self) -> &str {
        &self.scenario
    }

    fn searchable(&self) -> Searchable {
        Searchable::new(&self.scenario, &self.tags, [&self.problem, &self.solution])
    }
}
