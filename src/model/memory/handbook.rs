use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Searchable;
use crate::model::{NamespaceId, Timestamp, WorkerId};

/// What one worker has learned. Items are only ever appended.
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

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Knowledge {
    pub topic: String,
    pub content: String,
    pub tags: Vec<String>,
    pub source: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Pitfall {
    pub scenario: String,
    pub problem: String,
    pub solution: String,
    pub tags: Vec<String>,
    pub source: String,
}

/// Either kind of handbook item.
pub trait Lesson: Clone + Serialize {
    /// The field that `title` reads.
    const TITLE_KEY: &str;

    fn all_in(handbook: &Handbook) -> &[Self];
    fn title(&self) -> &str;
    fn searchable(&self) -> Searchable;
}

impl Lesson for Knowledge {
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

impl Lesson for Pitfall {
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
