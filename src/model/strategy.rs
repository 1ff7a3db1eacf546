use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

// How work joins the branch that it lands on. A doc comment would end up in every tool schema that takes one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Strategy {
    #[default]
    Merge,
    Squash,
}
