use serde::{Deserialize, Serialize};

/// Whose fault a failure is, which decides what it costs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::EnumString, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Fault {
    /// The task's own.
    Work,
    /// Other work landed first.
    Race,
    /// The branch fails without the task.
    Branch,
    /// The machine's, the network's or a service's.
    Surroundings,
}
