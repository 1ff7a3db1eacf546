use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::bt::Memories;
use crate::config::Settings;
use crate::error::{Error, Voice};
use crate::model::Role;
use crate::model::journal::{Actor, Author};
use crate::store::{Location, Store};

/// Everything an operation may use besides its arguments. Clones are cheap and share their warnings.
#[derive(Clone)]
pub struct Context {
    pub store: Store,
    pub settings: Arc<Settings>,
    pub caller: Caller,
    pub call: Call,
    /// Where each behavior tree stood after its last tick: the one thing that is not in the store.
    pub tree_memory: Memories,
    warnings: Arc<Mutex<Vec<String>>>,
}

#[derive(Clone, Debug, Default)]
pub struct Caller {
    /// Set by `--role`: the only role this server acts in.
    pub role: Option<Role>,
    /// Who the journal says it was, unless the call names an agent.
    pub actor: Actor,
}

impl Caller {
    /// The workflow run that is making the call. No front end is one.
    pub fn run(&self) -> Option<&str> {
        if let Actor::Run(id) = &self.actor {
            Some(id)
        } else {
            None
        }
    }

    /// Who reads the hints.
    pub fn voice(&self) -> Voice {
        if matches!(self.actor, Actor::Person | Actor::Runner) {
            Voice::Person
        } else {
            Voice::Agent
        }
    }
}

/// The front end's side of one call.
#[derive(Clone, Default)]
pub struct Call {
    /// The most bytes a reply may have.
    pub max_reply: Option<usize>,
    pub listener: Option<Arc<dyn Listener>>,
}

pub trait Listener: Send + Sync {
    /// The call is about to wait or to run a command, so later calls may pass it. May be said more than once.
    fn step_aside(&self) {}

    /// May be said several times a second.
    fn progress(&self, _message: &str) {}

    fn cancelled(&self) -> bool {
        false
    }

    /// The process has been told to end, so commands must end too. A cancelled call's commands run on.
    fn shutting_down(&self) -> bool {
        false
    }
}

impl Call {
    pub fn step_aside(&self) {
        self.listener
            .iter()
            .for_each(|listener| listener.step_aside());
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

    /// Says that the call is still waiting, and answers whether it should go on.
    pub fn keep_waiting(&self, message: &str) -> bool {
        self.step_aside();
        self.progress(message);
        !self.cancelled() && !self.shutting_down()
    }
}

/// A call's listener, with other reasons to end.
struct Relay {
    call: Call,
    heeds_cancel: bool,
    must_end: Box<dyn Fn() -> bool + Send + Sync>,
}

impl Listener for Relay {
    fn step_aside(&self) {
        self.call.step_aside();
    }

    fn progress(&self, message: &str) {
        self.call.progress(message);
    }

    fn cancelled(&self) -> bool {
        self.heeds_cancel && self.call.cancelled()
    }

    fn shutting_down(&self) -> bool {
        self.call.shutting_down() || (self.must_end)()
    }
}

impl Context {
    pub fn new(settings: Settings) -> Self {
        let location = match &settings.database {
            None => Location::Memory,
            Some(path) => Location::File {
                path: path.clone(),
                inherits: settings.go_database.clone(),
            },
        };
        Self {
            store: Store::new(location),
            settings: Arc::new(settings),
            caller: Caller::default(),
            call: Call::default(),
            tree_memory: Memories::default(),
            warnings: Arc::default(),
        }
    }

    /// The context of one call, with warnings of its own.
    pub fn for_call(&self, call: Call) -> Self {
        Self {
            call,
            warnings: Arc::default(),
            ..self.clone()
        }
    }

    pub fn acting_as(&self, actor: Actor) -> Self {
        Self {
            caller: Caller {
                actor,
                ..self.caller.clone()
            },
            ..self.clone()
        }
    }

    /// For the command line and the board. An agent's shell gets no person's name in the journal.
    pub fn as_person(&self) -> Self {
        if self.settings.agent_shell.is_some() {
            self.clone()
        } else {
            self.acting_as(Actor::Person)
        }
    }

    /// The caller, as the author of a change.
    pub fn author(&self, reason: impl Into<String>) -> Author {
        Author::new(self.caller.actor.clone(), reason)
    }

    /// For work that goes on though its call is cancelled.
    pub fn outliving_its_call(&self) -> Self {
        self.relayed(Relay {
            call: self.call.clone(),
            heeds_cancel: false,
            must_end: Box::new(|| false),
        })
    }

    /// For commands that must also end once `must_end` says so. It is asked several times a second.
    pub fn ending_when(&self, must_end: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        self.relayed(Relay {
            call: self.call.clone(),
            heeds_cancel: true,
            must_end: Box::new(must_end),
        })
    }

    fn relayed(&self, relay: Relay) -> Self {
        Self {
            call: Call {
                listener: Some(Arc::new(relay)),
                ..self.call.clone()
            },
            ..self.clone()
        }
    }

    /// Reports a refusal that the call goes on in spite of.
    pub fn warn_of(&self, refusal: &Error) {
        self.warn(format!(
            "{} {}",
            refusal.message,
            refusal.hint_in(self.caller.voice())
        ));
    }

    /// Adds to the reply's `warnings`, once.
    pub fn warn(&self, warning: impl Into<String>) {
        let (warning, mut warnings) = (warning.into(), self.warnings());
        if !warnings.contains(&warning) {
            warnings.push(warning);
        }
    }

    pub fn take_warnings(&self) -> Vec<String> {
        std::mem::take(&mut self.warnings())
    }

    fn warnings(&self) -> MutexGuard<'_, Vec<String>> {
        self.warnings.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
