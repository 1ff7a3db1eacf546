//! What lasts from one tick to the next.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// The nodes that were `running` when the last tick ended, children before parents. Nothing else is kept, which
/// is what resets a node that has finished or that its parent has abandoned.
#[derive(Debug, Default)]
pub struct Memory(pub(super) Vec<Running>);

#[derive(Debug)]
pub(super) struct Running {
    /// Of the tree that the node belongs to.
    pub revision: u64,
    /// The child a composite is at, the attempts a `Retry` has used, or the ticks a `Wait` has had.
    pub count: usize,
    /// For each running child, its place in the `Memory`.
    pub children: BTreeMap<usize, usize>,
}

/// One `Memory` per key. Clones share them.
#[derive(Clone, Debug, Default)]
pub struct Memories(Arc<Mutex<HashMap<Vec<String>, Memory>>>);

impl Memories {
    /// Lends out the memory under `key`. No lock is held meanwhile, since a tick can take long.
    pub fn with<T>(&self, key: Vec<String>, tick: impl FnOnce(&mut Memory) -> T) -> T {
        let mut memory = self.lock().remove(&key).unwrap_or_default();
        let result = tick(&mut memory);
        if !memory.0.is_empty() {
            self.lock().insert(key, memory);
        }
        result
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<Vec<String>, Memory>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
