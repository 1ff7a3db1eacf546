//! Hints: the part of an error that says what to do next.
//!
//! A hint is stored as data and becomes text only when its reader is known. There are five ways to
//! make one:
//!
//! | Code | An agent reads | A person reads |
//! |---|---|---|
//! | `"Give a title."` | Give a title. | The same |
//! | `Action::Trust` | Ask the user to run `agentflow trust`. | Run `agentflow trust`. |
//! | `Action::Repeat.after("Free some space")` | Free some space, then repeat the call. | Free some space, then try again. |
//! | `Action::Repeat.after_person("log in")` | Ask the user to log in, then repeat the call. | Log in, then try again. |
//! | `Action::ShowStatus.introduced_by("To see why,")` | To see why, call project_next_steps {}. | To see why, run `agentflow status`. |

use serde::{Deserialize, Serialize};

use super::Action;

/// The reader of a hint. A hint for an agent names a tool call, and a hint for a person names a
/// shell command.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Audience {
    #[default]
    Agent,
    Person,
}

/// What to do about an error or a blocked task.
///
/// Hints are stored in the database, so renaming a variant or a field needs a migration.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Hint {
    /// Whole sentences that read the same for everybody.
    Advice(String),
    /// Whole sentences for each reader. Use this only where no action fits, for example to name a
    /// tool's argument to an agent and the matching flag to a person.
    PerAudience { agent: String, person: String },
    /// An action, and the text before it in its sentence. That text may be empty.
    Action {
        lead_in: String,
        action: Box<Action>,
    },
    /// A step that only a person can take, and the action that follows it. The step is an
    /// imperative that starts in lower case and has no final period.
    PersonFirst { step: String, action: Box<Action> },
}

impl Hint {
    /// Returns the hint as text for `audience`.
    pub fn render(&self, audience: Audience) -> String {
        let sentence = match (self, audience) {
            (Self::Advice(text), _)
            | (Self::PerAudience { agent: text, .. }, Audience::Agent)
            | (Self::PerAudience { person: text, .. }, Audience::Person) => return text.clone(),
            (Self::Action { lead_in, action }, _) => {
                format!("{lead_in} {}.", action.phrase(audience))
            }
            (Self::PersonFirst { step, action }, Audience::Person) => {
                format!("{step}, then {}.", action.phrase(audience))
            }
            (Self::PersonFirst { step, action }, Audience::Agent) if action.is_for_a_person() => {
                format!(
                    "ask the user to {step} and {}.",
                    action.phrase(Audience::Person)
                )
            }
            (Self::PersonFirst { step, action }, Audience::Agent) => {
                format!("ask the user to {step}, then {}.", action.phrase(audience))
            }
        };
        let mut letters = sentence.trim_start().chars();
        let first = letters.next().into_iter().flat_map(char::to_uppercase);
        first.chain(letters).collect()
    }

    /// Returns the action that the hint suggests, if it has one.
    pub fn action(&self) -> Option<&Action> {
        match self {
            Self::Advice(_) | Self::PerAudience { .. } => None,
            Self::Action { action, .. } | Self::PersonFirst { action, .. } => Some(action),
        }
    }
}

impl Action {
    /// Returns the hint "STEP, then ACTION." `step` has no final period.
    pub fn after(self, step: impl Into<String>) -> Hint {
        self.introduced_by(step.into() + ", then")
    }

    /// Like [`Self::after`], for a step that only a person can take. `step` starts in lower case.
    pub fn after_person(self, step: impl Into<String>) -> Hint {
        Hint::PersonFirst {
            step: step.into(),
            action: Box::new(self),
        }
    }

    /// Returns the hint in which this action completes the sentence that `lead_in` begins.
    pub fn introduced_by(self, lead_in: impl Into<String>) -> Hint {
        Hint::Action {
            lead_in: lead_in.into(),
            action: Box::new(self),
        }
    }

    /// Returns the action as an imperative that starts in lower case, such as "run `agentflow
    /// trust`".
    pub fn phrase(&self, audience: Audience) -> String {
        match (audience, self.tool_call(), self.command()) {
            (Audience::Agent, Some((tool, arguments)), _) => format!("call {tool} {arguments}"),
            (Audience::Agent, None, Some(command)) => format!("ask the user to run `{command}`"),
            (Audience::Agent, None, None) => "repeat the call".into(),
            (Audience::Person, _, Some(command)) => format!("run `{command}`"),
            (Audience::Person, _, None) => "try again".into(),
        }
    }

    /// Returns whether the action has a shell command but no tool.
    fn is_for_a_person(&self) -> bool {
        self.tool_call().is_none() && self.command().is_some()
    }
}

impl From<Action> for Hint {
    fn from(action: Action) -> Self {
        action.introduced_by("")
    }
}

impl From<String> for Hint {
    fn from(advice: String) -> Self {
        Self::Advice(advice)
    }
}

impl From<&str> for Hint {
    fn from(advice: &str) -> Self {
        Self::Advice(advice.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn both(hint: impl Into<Hint>) -> [String; 2] {
        let hint = hint.into();
        [Audience::Agent, Audience::Person].map(|audience| hint.render(audience))
    }

    #[test]
    fn an_agent_gets_a_tool_call_and_a_person_a_shell_command() {
        let retry = Action::RetryTask {
            task_id: "a".into(),
        };
        assert_eq!(
            both(retry.after("Fix the cause")),
            [
                r#"Fix the cause, then call task_transition {"task_id":"a","transition":"reassign"}."#,
                r#"Fix the cause, then run `agentflow task retry a`."#
            ]
        );
        assert_eq!(both(Action::Repeat), ["Repeat the call.", "Try again."]);
    }

    #[test]
    fn an_agent_is_told_to_ask_for_what_only_a_person_can_do() {
        assert_eq!(
            both(Action::Repeat.after_person("move those files")),
            [
                "Ask the user to move those files, then repeat the call.",
                "Move those files, then try again."
            ]
        );
        assert_eq!(
            both(Action::Trust),
            [
                "Ask the user to run `agentflow trust`.",
                "Run `agentflow trust`."
            ]
        );
        assert_eq!(
            both(Action::Trust.after_person("enable it")),
            [
                "Ask the user to enable it and run `agentflow trust`.",
                "Enable it, then run `agentflow trust`."
            ]
        );
    }

    #[test]
    fn advice_is_never_reworded() {
        let advice = "task_get shows why. Ask the user to repeat the call.";
        assert_eq!(both(advice), [advice, advice]);
    }

    #[test]
    fn an_id_that_looks_like_a_flag_stays_a_value() {
        let run = |id: &str| Action::RunDag {
            dag_id: Some(id.into()),
            retry: true,
        };
        assert_eq!(run("d").command().unwrap(), "agentflow run --retry --dag d");
        assert_eq!(
            run("-d").command().unwrap(),
            "agentflow run --retry --dag=-d"
        );
    }
}
