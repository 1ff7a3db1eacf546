//! A scripted agent that is both a worker and a reviewer. When its server is killed, it starts
//! another one and repeats the call.

use std::collections::HashMap;
use std::path::Path;
use std::time::{Duration, Instant};

use rustix::process::{Signal, kill_process_group};

use super::server::Server;
use super::{World, project};
use crate::support::{Refusal, Run, Value, json};

/// If one call takes this long, or no task lands for this long, something is stuck.
const STUCK: Duration = Duration::from_secs(600);

pub struct Agent<'a> {
    world: &'a World,
    number: usize,
    random: fastrand::Rng,
    server: Server,
    /// How long each kind of call took last time. It is used to pick a random moment for a kill.
    durations: HashMap<String, Duration>,
}

impl<'a> Agent<'a> {
    pub fn new(world: &'a World, number: usize) -> Self {
        let random = fastrand::Rng::with_seed(world.plan.seed << 16 | number as u64);
        Self {
            world,
            number,
            random,
            server: Server::start(&world.fixture),
            durations: HashMap::new(),
        }
    }

    pub fn work(mut self) {
        let worker = format!("worker-{}", self.number);
        let reviewer = format!("reviewer-{}", self.number);
        while !self.world.ledger().failed {
            let since = self
                .world
                .ledger()
                .last_landing
                .get_or_insert_with(Instant::now)
                .elapsed();
            assert!(since < STUCK, "nothing lands any more");
            let claim = self
                .call(
                    "task_claim",
                    json!({"agent_id": reviewer, "role": "reviewer"}),
                )
                .unwrap();
            if !claim["task"].is_null() {
                self.review(&reviewer, &claim);
                continue;
            }
            let claim = self
                .call("task_claim", json!({"agent_id": worker, "wait_seconds": 1}))
                .unwrap();
            match claim["reason"].as_str() {
                None => self.implement(&worker, &claim),
                Some("finished") => return,
                Some("wait") => {}
                Some(_) => panic!("the DAG cannot go on: {claim}"),
            }
        }
    }

    fn implement(&mut self, agent_id: &str, claim: &Value) {
        let task_id = text(&claim["task"]["id"]);
        let worktree = Path::new(text(&claim["worktree_path"]));
        let diary = format!("{task_id}, try {:x}.", self.random.u64(..));
        project::work(&self.world.fixture, worktree, task_id, &diary);
        self.world.ledger().unreviewed.remove(task_id);
        let mut submit = json!({"agent_id": agent_id, "diary": diary});
        if self.random.bool() {
            submit["commit_message"] = json!(diary);
        } else {
            self.commit(worktree, &diary);
        }
        if self.random.usize(..5) == 0 {
            let doc = self
                .call("doc_write", json!({"title": task_id, "content": diary}))
                .unwrap();
            self.world
                .ledger()
                .docs
                .push((doc["id"].clone(), diary.clone()));
        }
        if self.transition(task_id, "submit", submit).is_some() {
            self.world.ledger().diaries.push(diary);
        }
    }

    fn review(&mut self, agent_id: &str, claim: &Value) {
        let task_id = text(&claim["task"]["id"]);
        if self.random.usize(..20) == 0 {
            self.world.ledger().tally.reworks += 1;
            self.transition(
                task_id,
                "rework",
                json!({"agent_id": agent_id, "metadata": {"reason": "Once more."}}),
            );
            return;
        }
        let task = self.call("task_get", json!({"task_id": task_id})).unwrap();
        let commit = text(&task["metadata"]["review.commit"]);
        // Only this agent's own pass can land the task and remove its worktree.
        if !self.world.ledger().passed.contains_key(task_id) && self.random.usize(..20) == 0 {
            let worktree = Path::new(text(&task["metadata"]["git.worktree_path"]));
            self.world
                .fixture
                .write(worktree, &[(&project::late_file(task_id), "")]);
            let late = self.commit(worktree, "After the submit");
            self.world
                .ledger()
                .unreviewed
                .insert(task_id.to_owned(), late);
        }
        self.world
            .ledger()
            .passed
            .insert(task_id.to_owned(), commit.to_owned());
        let reply = self.transition(
            task_id,
            "pass",
            json!({"agent_id": agent_id, "commit": commit}),
        );
        let mut ledger = self.world.ledger();
        match reply
            .as_ref()
            .map(|reply| text(&reply["landing"]["status"]))
        {
            Some("conflict") => ledger.tally.conflicts += 1,
            Some("check_failed") => ledger.tally.failed_landings += 1,
            _ => ledger.last_landing = Some(Instant::now()),
        }
    }

    fn commit(&self, worktree: &Path, message: &str) -> String {
        let git = |args: &[&str]| {
            Run::of(
                self.world
                    .fixture
                    .program("git")
                    .args(args)
                    .current_dir(worktree),
            )
            .ok()
        };
        git(&["add", "--all"]);
        git(&["commit", "--quiet", "--message", message]);
        git(&["rev-parse", "HEAD"]).trim().to_owned()
    }

    /// Makes a transition and returns the reply. Returns `None` if a killed call had already made
    /// it, a flaky check refused it, or the pass was withdrawn.
    fn transition(&mut self, task_id: &str, name: &str, mut arguments: Value) -> Option<Value> {
        arguments["task_id"] = json!(task_id);
        arguments["transition"] = json!(name);
        match self.attempt("task_transition", arguments) {
            (Ok(reply), _) => {
                // By now another agent may have resumed a task that was sent back.
                let was_sent_back = name == "pass" && reply["landing"]["status"] != "landed";
                let made = if was_sent_back { "rework" } else { name };
                *self
                    .world
                    .ledger()
                    .transitions
                    .entry((task_id.to_owned(), made.to_owned()))
                    .or_default() += 1;
                Some(reply)
            }
            (Err(refusal), true)
                if matches!(&*refusal.code, "invalid_transition" | "superseded") =>
            {
                None
            }
            (Err(refusal), _) if refusal.code == "check_failed" => None,
            (Err(refusal), _) => panic!("{name} of {task_id} was refused: {refusal:?}"),
        }
    }

    fn call(&mut self, tool: &str, arguments: Value) -> Result<Value, Refusal> {
        self.attempt(tool, arguments).0
    }

    /// Makes a call, and repeats it if the server is killed. Returns the reply, and whether the
    /// call was repeated.
    fn attempt(&mut self, tool: &str, mut arguments: Value) -> (Result<Value, Refusal>, bool) {
        arguments["namespace_id"] = json!("p");
        let kind = format!("{tool} {} {}", arguments["transition"], arguments["role"]);
        let mut repeated = false;
        loop {
            // Only these calls are killed, because they also change git. Every other call is a
            // single transaction.
            let doomed = (tool == "task_transition" || arguments["wait_seconds"].is_number())
                && self.kill_is_due();
            let usual = self
                .durations
                .get(&kind)
                .copied()
                .unwrap_or(Duration::from_millis(50));
            let limit = if doomed {
                usual.mul_f64(self.random.f64())
            } else {
                STUCK
            };
            let began = Instant::now();
            match self.server.call(tool, &arguments, limit) {
                Some(Err(refusal)) if refusal.code == "busy" => {}
                Some(answer) => {
                    if !answer.as_ref().is_ok_and(|reply| reply["reason"] == "wait") {
                        self.durations.insert(kind, began.elapsed());
                    }
                    return (answer, repeated);
                }
                None => {
                    assert!(
                        doomed || self.server.is_frozen(),
                        "{tool} {arguments} never answered"
                    );
                    self.kill_server();
                    repeated = true;
                    if arguments["transition"] == "pass" && self.random.usize(..3) == 0 {
                        self.withdraw(&arguments);
                    }
                }
            }
        }
    }

    /// Sends a task back for rework after its pass was killed. Another server may be landing the
    /// task at the same moment.
    fn withdraw(&mut self, pass: &Value) {
        let mut rework = pass.clone();
        (rework["transition"], rework["metadata"]) =
            (json!("rework"), json!({"reason": "On second thoughts."}));
        if self
            .server
            .call("task_transition", &rework, STUCK)
            .expect("the rework answers")
            .is_ok()
        {
            let mut ledger = self.world.ledger();
            ledger.withdrawn.push((
                text(&pass["task_id"]).to_owned(),
                text(&pass["commit"]).to_owned(),
            ));
            ledger.tally.withdrawn += 1;
        }
    }

    /// Returns whether to kill the next call. It spreads 1.5 times the planned number of kills over
    /// the whole test.
    fn kill_is_due(&mut self) -> bool {
        let plan = self.world.plan;
        let ledger = self.world.ledger();
        let progress = (ledger.passed.len() + plan.servers).min(plan.tasks);
        ledger.tally.kills < plan.kills * progress * 3 / (plan.tasks * 2) && self.random.bool()
    }

    fn kill_server(&mut self) {
        let in_a_batch = self.server.is_frozen();
        let children = self.server.freeze();
        let with_children = self.random.bool();
        let killed = children
            .iter()
            .filter(|group| with_children && kill_process_group(**group, Signal::KILL).is_ok());
        let children_killed = killed.count();
        self.server = Server::start(&self.world.fixture);
        let tally = &mut self.world.ledger().tally;
        tally.kills += 1;
        tally.kills_in_a_batch += usize::from(in_a_batch);
        tally.children_killed += children_killed;
    }
}

/// When one agent fails, the others are stopped. Otherwise they would wait for its task forever.
impl Drop for Agent<'_> {
    fn drop(&mut self) {
        self.world.ledger().failed |= std::thread::panicking();
    }
}

#[track_caller]
fn text(value: &Value) -> &str {
    value
        .as_str()
        .unwrap_or_else(|| panic!("{value} is not text"))
}
