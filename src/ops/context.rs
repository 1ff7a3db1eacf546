use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::bt::Memories;
use crate::config::Settings;
use crate::model::Role;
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
    /// The workflow run that is making the call. No front end sets it.
    pub run: Option<String>,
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
        self.listener.iter().for_each(|listener| listener.step_aside());
    }

    pub fn progress(&self, message: &str) {
        self.listener.iter().for_each(|listener| listener.progress(message));
    }

    pub fn cancelled(&self) -> bool {
        self.listener.as_ref().is_some_and(|listener| listener.cancelled())
    }

    pub fn shutting_down(&self) -> bool {
        self.listener.as_ref().is_some_and(|listener| listener.shutting_down())
    }

    /// Says that the call is still waiting, and answers whether it should go on.
    pub fn keep_waiting(&self, message: &str) -> bool {
        self.step_aside();
        self.progress(message);
        !self.cancelled() && !self.shutting_down()
    }
}

impl Context {
    pub fn new(settings: Settings) -> Self {
        let location = match &settings.database {
            None => Location::Memory,
            Some(path) => Location::File { path: path.clone(), inherits: settings.go_database.clone() },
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
        Self { call, warnings: Arc::default(), ..self.clone() }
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
