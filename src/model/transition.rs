//! The task state machine: one table says what is legal, who may do it and what replies offer.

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
    #[default]
    Assigned,
    Executing,
    ReviewPending,
    ReworkNeeded,
    Done,
    Cancelled,
}

impl State {
    pub fn is_active(self) -> bool {
        matches!(self, Executing | ReviewPending | ReworkNeeded)
    }

    pub fn is_waiting(self) -> bool {
        matches!(self, Assigned | ReworkNeeded)
    }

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
    pub const MAKERS: &[Role] = &[Role::Leader, Role::Worker];
}

/// One row of the table. It serializes as an item of `available_transitions`.
#[derive(Debug, Serialize)]
pub struct Rule {
    pub transition: Transition,
    pub role: Role,
    pub to_state: State,
    pub hint: &'static str,
    #[serde(skip)]
    pub from: &'static [State],
    /// The states in which replies offer it: the usual moves, not every legal one.
    #[serde(skip)]
    usual_from: &'static [State],
}

use State::*;

/// In the order of `Transition`, which is also the order in which replies list them.
static TABLE: [Rule; 7] = [
    Rule {
        transition: Transition::Start,
        role: Role::Leader,
        from: &[Assigned, ReworkNeeded],
        usual_from: &[Assigned],
        to_state: Executing,
        hint: "Or take it with task_claim.",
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
        hint: "Or take it with task_claim.",
    },
    Rule {
        transition: Transition::Reassign,
        role: Role::Leader,
        from: &[Executing, ReviewPending, ReworkNeeded],
        usual_from: &[Executing, ReviewPending, ReworkNeeded],
        to_state: Assigned,
        hint: "Frees it; work is kept.",
    },
    Rule {
        transition: Transition::Cancel,
        role: Role::Leader,
        from: &[Assigned, Executing, ReviewPending, ReworkNeeded],
        usual_from: &[Executing, ReworkNeeded],
        to_state: Cancelled,
        hint: "Final; unlanded work is kept.",
    },
];

impl Transition {
    pub fn rule(self) -> &'static Rule {
        &TABLE[self as usize]
    }
}

impl Rule {
    /// `tied_up`: the task is parked or still bound to an agent, which `reassign` undoes even in `assigned`.
    pub fn allows(&self, state: State, tied_up: bool) -> bool {
        self.from.contains(&state) || self.frees(state, tied_up)
    }

    pub fn offered(state: State, tied_up: bool) -> impl Iterator<Item = &'static Rule> {
        TABLE
            .iter()
            .filter(move |rule| rule.usual_from.contains(&state) || rule.frees(state, tied_up))
    }

    fn frees(&self, state: State, tied_up: bool) -> bool {
        self.transition == Transition::Reassign && state == Assigned && tied_up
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
    fn only_legal_moves_are_offered_and_none_from_a_final_state() {
        for &state in State::VARIANTS {
            for tied_up in [false, true] {
                assert!(Rule::offered(state, tied_up).all(|rule| rule.allows(state, tied_up)));
                assert_eq!(
                    TABLE.iter().any(|rule| rule.allows(state, tied_up)),
                    !state.is_final()
                );
            }
        }
    }
}
