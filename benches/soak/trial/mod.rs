//! One soak test: it plans a DAG, runs the agents, and then audits the result. It panics at the
//! first error.

mod agent;
mod audit;
mod project;
mod server;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use self::project::id;
use crate::support::{Fixture, Value, task};

#[derive(Clone, Copy)]
pub struct Plan {
    pub servers: usize,
    pub tasks: usize,
    pub kills: usize,
    pub seed: u64,
    pub squash: bool,
    pub reuse: bool,
}

#[derive(Default)]
pub struct Tally {
    pub kills: usize,
    /// Kills of a server that was checking several tasks at once.
    pub kills_in_a_batch: usize,
    /// The git processes and checks that were killed together with their server.
    pub children_killed: usize,
    pub tips: usize,
    /// The branch updates that landed several tasks at once.
    pub batches: usize,
    pub failed_landings: usize,
    pub withdrawn: usize,
    pub conflicts: usize,
    pub reworks: usize,
}

/// A record of what the agents did and which replies they got. The audit compares it with the
/// database and the repository.
#[derive(Default)]
struct Ledger {
    tally: Tally,
    /// For each task, the commit that a reviewer last asked to pass.
    passed: BTreeMap<String, String>,
    /// The tasks and commits that were passed, and then successfully sent back for rework.
    withdrawn: Vec<(String, String)>,
    /// Acknowledged transitions, counted by task and name.
    transitions: BTreeMap<(String, String), usize>,
    diaries: Vec<String>,
    docs: Vec<(Value, String)>,
    /// For each task, a commit made after its last submission. It must not land, and must not be
    /// lost.
    unreviewed: BTreeMap<String, String>,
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
    let fixture = Fixture::new();
    project::set_up(&fixture, plan);
    fixture.make_project(&tasks(plan));
    project::configure(&fixture, plan);
    let world = World {
        plan,
        fixture,
        ledger: Mutex::default(),
    };
    std::thread::scope(|scope| {
        for number in 0..plan.servers {
            let world = &world;
            scope.spawn(move || agent::Agent::new(world, number).work());
        }
    });
    audit::check(&world);
    std::mem::take(&mut world.ledger().tally)
}

/// Generates the tasks. Each depends on up to two earlier ones, which are far enough back that
/// every server has work.
fn tasks(plan: Plan) -> Vec<Value> {
    let mut random = fastrand::Rng::with_seed(plan.seed);
    let mut one = |number: usize| {
        let earlier = number.saturating_sub(plan.servers);
        let mut dependencies: Vec<String> = (0..random.usize(..3).min(earlier))
            .map(|_| id(random.usize(..earlier)))
            .collect();
        dependencies.dedup();
        task(
            &id(number),
            &dependencies.iter().map(String::as_str).collect::<Vec<_>>(),
        )
    };
    (0..plan.tasks).map(&mut one).collect()
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            kills,
            kills_in_a_batch,
            children_killed,
            tips,
            batches,
            ..
        } = self;
        let Self {
            conflicts,
            failed_landings,
            withdrawn,
            reworks,
            ..
        } = self;
        writeln!(
            f,
            "{kills} servers killed in mid-call, {kills_in_a_batch} in a batch, {children_killed} children with them"
        )?;
        writeln!(
            f,
            "{tips} tips pass on a fresh clone, {batches} of them batches"
        )?;
        write!(
            f,
            "{conflicts} conflicts, {failed_landings} failed landings, {withdrawn} withdrawn passes, {reworks} other reworks"
        )
    }
}
