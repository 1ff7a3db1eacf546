//! The state machine of a task. One table defines which transitions are allowed from each state,
//! which role may make them, and which ones tool replies suggest.
//!
//! `State`, `Transition` and `Role` have no doc comments, because those would appear in the tool
//! schemas.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr, VariantArray};

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
    Display,
    EnumString,
    IntoStaticStr,
    VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum State {
    // Waiting for an agent to start it.
    #[default]
    Assigned,
    // An agent is working on it.
    Executing,
    // Submitted, and waiting for a reviewer's verdict.
    ReviewPending,
    // Sent back, and waiting for an agent to continue it.
    ReworkNeeded,
    // Passed its review and landed on the DAG's branch.
    Done,
    Cancelled,
}

impl State {
    /// Returns whether the task is executing, in review or waiting for rework.
    pub fn is_active(self) -> bool {
        matches!(self, Executing | ReviewPending | ReworkNeeded)
    }

    /// Returns whether the task is waiting for an agent to start or resume it.
    pub fn is_waiting(self) -> bool {
        matches!(self, Assigned | ReworkNeeded)
    }

    /// Returns whether the task is finished. No transition leaves a final state.
    pub fn is_final(self) -> bool {
        matches!(self, Done | Cancelled)
    }
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    Display,
    EnumString,
    IntoStaticStr,
    VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Transition {
    Start,
    Submit,
    Pass,
    Rework,
    Resume,
    Reassign,
    Cancel,
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    Display,
    EnumString,
    IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Role {
    Leader,
    Worker,
    Reviewer,
}

impl Role {
    pub const ALL: &[Role] = &[Role::Leader, Role::Worker, Role::Reviewer];
    pub const LEADER: &[Role] = &[Role::Leader];
    pub const LEADER_AND_WORKER: &[Role] = &[Role::Leader, Role::Worker];
}

/// The rule for one transition: a row of the table. In replies, it is serialized as an item of
/// `available_transitions`.
#[derive(Debug, Serialize)]
pub struct Rule {
    pub transition: Transition,
    /// The role that may make the transition.
    pub role: Role,
    pub to_state: State,
    /// A short note for the agent that reads the reply.
    pub hint: &'static str,
    /// The states from which the transition is allowed.
    #[serde(skip)]
    pub from: &'static [State],
    /// The states in which replies suggest the transition. This is a subset of `from`.
    #[serde(skip)]
    usual_from: &'static [State],
}

use State::*;

/// The rules, in the order of the `Transition` variants. `Transition::rule` relies on this order,
/// and replies list the transitions in it.
static TABLE: [Rule; 7] = [
    Rule {
        transition: Transition::Start,
        role: Role::Leader,
        from: &[Assigned, ReworkNeeded],
        usual_from: &[Assigned],
        to_state: Executing,
        hint: "Or claim it with task_claim.",
    },
    Rule {
        transition: Transition::Submit,
        role: Role::Worker,
        from: &[Executing],
        usual_from: &[Executing],
        to_state: ReviewPending,
        hint: "Give diary and commit_message.",
    },
    Rule {
        transition: Transition::Pass,
        role: Role::Reviewer,
        from: &[ReviewPending],
        usual_from: &[ReviewPending],
        to_state: Done,
        hint: "Lands the commit.",
    },
    Rule {
        transition: Transition::Rework,
        role: Role::Reviewer,
        from: &[ReviewPending],
        usual_from: &[ReviewPending],
        to_state: ReworkNeeded,
        hint: "Give a reason.",
    },
    Rule {
        transition: Transition::Resume,
        role: Role::Leader,
        from: &[ReworkNeeded],
        usual_from: &[ReworkNeeded],
        to_state: Executing,
        hint: "Or claim it with task_claim.",
    },
    Rule {
        transition: Transition::Reassign,
        role: Role::Leader,
        from: &[Executing, ReviewPending, ReworkNeeded],
        usual_from: &[Executing, ReviewPending, ReworkNeeded],
        to_state: Assigned,
        hint: "Releases the task; keeps its work.",
    },
    Rule {
        transition: Transition::Cancel,
        role: Role::Leader,
        from: &[Assigned, Executing, ReviewPending, ReworkNeeded],
        usual_from: &[Executing, ReworkNeeded],
        to_state: Cancelled,
        hint: "Cannot be undone; keeps unlanded work.",
    },
];

impl Transition {
    pub fn rule(self) -> &'static Rule {
        &TABLE[self as usize]
    }
}

impl Rule {
    /// Returns whether the transition is allowed from `state`.
    ///
    /// `needs_release` says that the task is parked, has an open question or still has an owner.
    /// `reassign` is then allowed even from `assigned`.
    pub fn allows(&self, state: State, needs_release: bool) -> bool {
        self.from.contains(&state) || self.releases_assigned_task(state, needs_release)
    }

    /// Returns the rules that replies suggest for a task in `state`.
    pub fn offered(state: State, needs_release: bool) -> impl Iterator<Item = &'static Rule> {
        TABLE.iter().filter(move |rule| {
            rule.usual_from.contains(&state) || rule.releases_assigned_task(state, needs_release)
        })
    }

    /// Returns whether this rule is the special case of `reassign` that `allows` describes.
    fn releases_assigned_task(&self, state: State, needs_release: bool) -> bool {
        self.transition == Transition::Reassign && state == Assigned && needs_release
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_transition_finds_its_own_row() {
        for &transition in Transition::VARIANTS {
            assert_eq!(transition.rule().transition, transition);
        }
    }

    #[test]
    fn only_allowed_transitions_are_offered_and_final_states_allow_none() {
        for &state in State::VARIANTS {
            for needs_release in [false, true] {
                assert!(
                    Rule::offered(state, needs_release)
                        .all(|rule| rule.allows(state, needs_release))
                );
                assert_eq!(
                    TABLE.iter().any(|rule| rule.allows(state, needs_release)),
                    !state.is_final()
                );
            }
        }
    }
}
