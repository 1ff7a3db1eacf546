//! The state that a behavior tree keeps between ticks, so that a `running` tree can resume.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// The nodes of one tree that were `running` when its last tick ended, with children before their
/// parents. The root is therefore the last entry.
///
/// A node that is not listed starts from the beginning. That is how a node is reset after it
/// finishes, or after its parent stops ticking it.
#[derive(Debug, Default)]
pub struct TreeState(pub(super) Vec<Running>);

/// The saved progress of one `running` node.
#[derive(Debug)]
pub(super) struct Running {
    /// The revision of the tree that contains the node.
    pub revision: u64,
    /// The node's counter: the index of the current child for a composite, the number of failed
    /// attempts for a `Retry`, or the number of ticks so far for a `Wait`.
    pub count: usize,
    /// Maps the position of each running child to the index of its entry in the `TreeState`.
    pub children: BTreeMap<usize, usize>,
}

/// The states of several trees, each under a key that the caller chooses. Clones share the same
/// states.
#[derive(Clone, Debug, Default)]
pub struct TreeStateStore(Arc<Mutex<HashMap<Vec<String>, TreeState>>>);

impl TreeStateStore {
    /// Calls `tick` with the state stored under `key`, and stores the updated state afterwards. The
    /// mutex is unlocked during the call, because a tick can take a long time.
    pub fn with<T>(&self, key: Vec<String>, tick: impl FnOnce(&mut TreeState) -> T) -> T {
        let mut state = self.lock().remove(&key).unwrap_or_default();
        let result = tick(&mut state);
        if !state.0.is_empty() {
            self.lock().insert(key, state);
        }
        result
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<Vec<String>, TreeState>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
