//! One soak: plan a DAG, set the agents on it, then audit what they left. It panics at the first thing wrong.

mod agent;
mod audit;
mod server;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use crate::support::{Fixture, Value, task};

#[derive(Clone, Copy)]
pub struct Plan {
    pub servers: usize,
    pub tasks: usize,
    pub kills: usize,
    pub seed: u64,
}

#[derive(Default)]
pub struct Tally {
    pub kills: usize,
    /// Gits that were killed along with their server.
    pub gits_killed: usize,
    pub conflicts: usize,
    pub reworks: usize,
}

/// What the agents did and were told, to hold against the database and the repository at the end.
#[derive(Default)]
struct Ledger {
    tally: Tally,
    /// By task: the commit that a reviewer last asked to pass.
    passed: BTreeMap<String, String>,
    /// Acknowledged transitions, counted by task and name.
    transitions: BTreeMap<(String, String), usize>,
    diaries: Vec<String>,
    docs: Vec<(Value, String)>,
    /// Commits made after a submit, which must neither land nor be lost.
    unreviewed: Vec<String>,
    last_landing: Option<Instant>,
    failed: bool,
}

struct World {
    plan: Plan,
    fixture: Fixture,
    ledger: Mutex<Ledger>,
}

impl World {
    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub fn run(plan: Plan) -> Tally {
    let world = World { plan, fixture: Fixture::with_project(&tasks(plan)), ledger: Mutex::default() };
    std::thread::scope(|scope| {
        for number in 0..plan.servers {
            let world = &world;
            scope.spawn(move || agent::Agent::new(world, number).work());
        }
    });
    audit::check(&world);
    std::mem::take(&mut world.ledger().tally)
}

/// Each task depends on up to two earlier ones, far enough back to leave work for every server.
fn tasks(plan: Plan) -> Vec<Value> {
    let mut random = fastrand::Rng::with_seed(plan.seed);
    let mut one = |number: usize| {
        let earlier = number.saturating_sub(plan.servers);
        let mut needs: Vec<String> = (0..random.usize(..3).min(earlier)).map(|_| id(random.usize(..earlier))).collect();
        needs.dedup();
        task(&id(number), &needs.iter().map(String::as_str).collect::<Vec<_>>())
    };
    (0..plan.tasks).map(&mut one).collect()
}

fn id(number: usize) -> String {
    format!("t{number:05}")
}

/// Every tenth task and the next append to the same file, and so conflict when they run together.
fn shared_file(task_id: &str) -> Option<String> {
    let number: usize = task_id[1..].parse().unwrap();
    (number % 10 < 2).then(|| format!("shared/{}.txt", number / 10 % 20))
}

fn own_file(task_id: &str) -> String {
    format!("tasks/{task_id}.txt")
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { kills, gits_killed, conflicts, reworks } = self;
        write!(f, "{kills} servers killed in mid-call, {gits_killed} gits with them; ")?;
        write!(f, "{conflicts} conflicts and {reworks} other reworks")
    }
}
