//! The [`Context`] that every operation receives: the store, the settings, who is calling, and a
//! channel back to the front end for progress, cancellation and warnings.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::bt::TreeStateStore;
use crate::config::Settings;
use crate::error::{Audience, Code, Error, Result};
use crate::model::Role;
use crate::model::journal::{Actor, Author};
use crate::store::{Location, Store};

/// Everything that an operation may use besides its arguments. Clones are cheap, and they share one
/// list of warnings.
#[derive(Clone)]
pub struct Context {
    pub store: Store,
    pub settings: Arc<Settings>,
    pub caller: Caller,
    pub call: Call,
    /// The state of each behavior tree after its last tick. This is the only state that is not kept
    /// in the store.
    pub tree_memory: TreeStateStore,
    /// Whether the command is going to push. A forge's token in its environment is then meant for
    /// agentflow, and is kept from agents and checks whatever the sandbox's mode.
    pub pushes: bool,
    warnings: Arc<Mutex<Vec<String>>>,
}

/// Describes who is making the call.
#[derive(Clone, Debug, Default)]
pub struct Caller {
    /// The only role that this server may act in. It is set by `--role`.
    pub role: Option<Role>,
    /// The actor that the journal records, unless the call names an agent.
    pub actor: Actor,
}

impl Caller {
    /// Returns the id of the workflow run that is making the call. A call that comes directly from
    /// a front end has none.
    pub fn workflow_run_id(&self) -> Option<&str> {
        if let Actor::WorkflowRun(id) = &self.actor {
            Some(id)
        } else {
            None
        }
    }

    /// Returns whether error hints should be written for a person or for an agent.
    pub fn voice(&self) -> Audience {
        if matches!(self.actor, Actor::Person | Actor::Runner) {
            Audience::Person
        } else {
            Audience::Agent
        }
    }
}

/// The front end's settings and callbacks for one call. Each method forwards to the [`Listener`],
/// if there is one.
#[derive(Clone, Default)]
pub struct Call {
    /// The maximum size of the reply, in bytes.
    pub max_reply: Option<usize>,
    pub listener: Option<Arc<dyn Listener>>,
}

/// The callbacks through which a running operation talks to the front end that called it.
pub trait Listener: Send + Sync {
    /// Tells the front end that this call is about to wait or to run a command, so later calls may
    /// start without waiting for it. This may be called more than once.
    fn allow_later_calls(&self) {}

    /// Reports what the call is doing. This may be called several times a second.
    fn progress(&self, _message: &str) {}

    /// Reports that a setup, a check or a formatter has started or ended. `label` names it.
    fn step(&self, _label: &str, _event: StepEvent) {}

    /// Returns whether the client has cancelled the call. The call should stop waiting, but
    /// commands that it has started continue to run.
    fn cancelled(&self) -> bool {
        false
    }

    /// Returns whether the process has been told to exit. Running commands must then be ended too.
    fn shutting_down(&self) -> bool {
        false
    }
}

/// A change in the state of a setup, a check or a formatter.
#[derive(Clone, Copy)]
pub enum StepEvent {
    Started,
    Ended { passed: bool },
}

impl Call {
    pub fn step(&self, label: &str, event: StepEvent) {
        self.listener
            .iter()
            .for_each(|listener| listener.step(label, event));
    }

    pub fn allow_later_calls(&self) {
        self.listener
            .iter()
            .for_each(|listener| listener.allow_later_calls());
    }

    pub fn progress(&self, message: &str) {
        self.listener
            .iter()
            .for_each(|listener| listener.progress(message));
    }

    pub fn cancelled(&self) -> bool {
        self.listener
            .as_ref()
            .is_some_and(|listener| listener.cancelled())
    }

    pub fn shutting_down(&self) -> bool {
        self.listener
            .as_ref()
            .is_some_and(|listener| listener.shutting_down())
    }

    /// Reports that the call is still waiting, and returns whether it should continue to wait.
    pub fn keep_waiting(&self, message: &str) -> bool {
        self.allow_later_calls();
        self.progress(message);
        !self.cancelled() && !self.shutting_down()
    }
}

/// A listener that forwards to another call's listener, but changes when the call must stop.
struct ListenerWrapper {
    call: Call,
    /// Whether a cancellation of the wrapped call is passed on.
    forwards_cancellation: bool,
    /// An extra condition that is treated like a shutdown.
    should_stop: Box<dyn Fn() -> bool + Send + Sync>,
}

impl Listener for ListenerWrapper {
    fn allow_later_calls(&self) {
        self.call.allow_later_calls();
    }

    fn progress(&self, message: &str) {
        self.call.progress(message);
    }

    fn step(&self, label: &str, event: StepEvent) {
        self.call.step(label, event);
    }

    fn cancelled(&self) -> bool {
        self.forwards_cancellation && self.call.cancelled()
    }

    fn shutting_down(&self) -> bool {
        self.call.shutting_down() || (self.should_stop)()
    }
}

impl Context {
    pub fn new(settings: Settings) -> Self {
        let location = match &settings.database {
            None => Location::Memory,
            Some(path) => Location::File {
                path: path.clone(),
                go_database: settings.go_database.clone(),
            },
        };
        Self {
            store: Store::new(location),
            settings: Arc::new(settings),
            caller: Caller::default(),
            call: Call::default(),
            tree_memory: TreeStateStore::default(),
            pushes: false,
            warnings: Arc::default(),
        }
    }

    /// Returns a context for one new call, with an empty list of warnings.
    pub fn for_call(&self, call: Call) -> Self {
        Self {
            call,
            warnings: Arc::default(),
            ..self.clone()
        }
    }

    /// Returns a context with [`Self::pushes`] set to `pushes`.
    pub fn pushing(&self, pushes: bool) -> Self {
        Self {
            pushes,
            ..self.clone()
        }
    }

    /// Returns a context whose changes the journal attributes to `actor`.
    pub fn acting_as(&self, actor: Actor) -> Self {
        Self {
            caller: Caller {
                actor,
                ..self.caller.clone()
            },
            ..self.clone()
        }
    }

    /// Returns a context that acts as a person, for the command line and the board.
    ///
    /// If the process was started from an agent's shell, the actor is not changed, so that the
    /// journal does not attribute an agent's action to a person.
    pub fn as_person(&self) -> Self {
        if self.settings.agent_shell.is_some() {
            self.clone()
        } else {
            self.acting_as(Actor::Person)
        }
    }

    /// Fails if the call comes from an agent that agentflow spawned. Every operation that makes a
    /// person's decision calls this first, so that it holds for all front ends.
    ///
    /// `decision` completes the sentence "An agent cannot …", as in "merge a DAG".
    pub fn guard_not_spawned(&self, decision: &str) -> Result<()> {
        if !self.settings.is_under_spawned_agent() {
            return Ok(());
        }
        let message = format!(
            "An agent that agentflow spawned cannot {decision}, and AGENTFLOW_AGENT_ID shows that \
             this call comes from one."
        );
        let hint = "Leave this decision to a person. Say in your final message what you need.";
        Err(Error::new(Code::WrongRole, message, hint))
    }

    /// Returns the caller as the author of a change that is made for `reason`.
    pub fn author(&self, reason: impl Into<String>) -> Author {
        Author::new(self.caller.actor.clone(), reason)
    }

    /// Returns a context that ignores cancellation, for work that must finish once it has started.
    pub fn ignoring_cancellation(&self) -> Self {
        self.with_listener(ListenerWrapper {
            call: self.call.clone(),
            forwards_cancellation: false,
            should_stop: Box::new(|| false),
        })
    }

    /// Returns a context whose commands are also ended when `should_stop` returns true. The
    /// condition is polled several times a second.
    pub fn with_stop_condition(
        &self,
        should_stop: impl Fn() -> bool + Send + Sync + 'static,
    ) -> Self {
        self.with_listener(ListenerWrapper {
            call: self.call.clone(),
            forwards_cancellation: true,
            should_stop: Box::new(should_stop),
        })
    }

    fn with_listener(&self, wrapper: ListenerWrapper) -> Self {
        Self {
            call: Call {
                listener: Some(Arc::new(wrapper)),
                ..self.call.clone()
            },
            ..self.clone()
        }
    }

    /// Reports an error and its hint as a warning, when the call continues despite the error.
    pub fn warn_about(&self, error: &Error) {
        self.warn(error.explain_to(self.caller.voice()));
    }

    /// Adds a message to the reply's `warnings`, unless it is already there.
    pub fn warn(&self, warning: impl Into<String>) {
        let warning = warning.into();
        let mut warnings = self.warnings();
        if !warnings.contains(&warning) {
            warnings.push(warning);
        }
    }

    /// Returns the warnings collected so far, and clears the list.
    pub fn take_warnings(&self) -> Vec<String> {
        std::mem::take(&mut self.warnings())
    }

    fn warnings(&self) -> MutexGuard<'_, Vec<String>> {
        self.warnings.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
