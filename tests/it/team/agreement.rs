//! Several agents and a person act at random. After each step, every view must agree with a simple
//! model.

use std::collections::{BTreeMap, BTreeSet};

use super::*;

const TASKS: usize = 6;
const STEPS: usize = 70;
const WORKERS: [&str; 3] = ["w0", "w1", "w2"];
const REVIEWERS: [&str; 2] = ["r0", "r1"];

#[derive(Clone, Debug, PartialEq)]
enum State {
    /// Not in progress. The value is the status that the task has once it can start.
    Waiting(&'static str),
    Parked,
    Asking,
    Running(&'static str),
    /// Owned by this agent, which was reported lost.
    Stale(&'static str),
    Submitted,
    Reviewed(&'static str),
    /// Held by this workflow run, which waits for a decision.
    Gated(String),
    /// Held by this workflow run, which has ended.
    Held(String),
    Done,
    Cancelled,
}

struct Task {
    state: State,
    depends_on: Vec<usize>,
    has_worker: bool,
    has_worktree: bool,
}

struct Walk {
    f: Fixture,
    tasks: Vec<Task>,
    /// The kinds of the inbox items about the DAG itself: `red` and `halted`.
    dag_problems: BTreeSet<&'static str>,
    random: fastrand::Rng,
}

fn id(task: usize) -> String {
    format!("t{task}")
}

impl Walk {
    fn new(seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut one = |task| Task {
            state: State::Waiting("ready"),
            depends_on: (0..task).filter(|_| random.u8(..4) == 0).collect(),
            has_worker: random.u8(..5) > 0,
            has_worktree: false,
        };
        let tasks: Vec<Task> = (0..TASKS).map(&mut one).collect();
        let plan = tasks.iter().enumerate().map(|(number, task)| {
            let depends_on: Vec<String> = task.depends_on.iter().copied().map(id).collect();
            let worker = if task.has_worker { "dev" } else { "nobody" };
            json!({"task_id": id(number), "title": "T", "assigned_worker": worker, "depends_on": depends_on})
        });
        let f = Fixture::with_project(&plan.collect::<Vec<_>>());
        let setup = f.script("setup", "test ! -e \"$HOME/park-$AGENTFLOW_TASK_ID\"");
        let check = f.script("check", "test ! -e \"$HOME/broken\"");
        f.configure(&format!(
            "[operations.setup]\nrun = {setup}\n[worktree]\nsetup = [\"setup\"]\n\
             [operations.check]\nrun = {check}\n[review]\nchecks = [\"check\"]\n\
             [execution]\nenabled = true\n[runtimes.unused]\nenabled = true\nrun = [\"false\"]\n"
        ));
        let nodes = json!([
            {"node_id": "sign", "type": "approval", "required_role": "owner"},
            {"node_id": "land", "type": "deterministic_command", "operation_id": "task_pass"},
        ]);
        let gate = json!({"workflow_id": "gate", "nodes": nodes, "edges": [{"from": "sign", "to": "land"}]});
        f.call("workflow_save", json!({"workflow": gate}));
        Self {
            f,
            tasks,
            dag_problems: BTreeSet::new(),
            random,
        }
    }

    fn is_startable(&self, task: usize) -> bool {
        let Task {
            state,
            depends_on,
            has_worker,
            ..
        } = &self.tasks[task];
        matches!(state, State::Waiting(_))
            && *has_worker
            && !self.dag_problems.contains("red")
            && depends_on
                .iter()
                .all(|&it| self.tasks[it].state == State::Done)
    }

    fn standing(&self, task: usize) -> &'static str {
        match self.tasks[task].state {
            State::Waiting(standing) if self.is_startable(task) => standing,
            State::Waiting(_) | State::Asking => "blocked",
            State::Parked => "parked",
            State::Running(_) | State::Stale(_) => "running",
            State::Submitted | State::Reviewed(_) | State::Gated(_) | State::Held(_) => "review",
            State::Done => "done",
            State::Cancelled => "cancelled",
        }
    }

    fn inbox_kind(&self, task: usize) -> Option<&'static str> {
        let Task {
            state,
            depends_on,
            has_worker,
            ..
        } = &self.tasks[task];
        let waits_in_vain = depends_on
            .iter()
            .any(|&it| self.tasks[it].state == State::Cancelled);
        match state {
            State::Waiting(_) if !has_worker || waits_in_vain => Some("stuck"),
            State::Held(_) => Some("stuck"),
            State::Parked => Some("parked"),
            State::Asking => Some("question"),
            State::Stale(_) => Some("stale"),
            State::Submitted => Some("review"),
            State::Gated(_) => Some("approval"),
            _ => None,
        }
    }

    fn tasks_where(&self, test: impl Fn(usize) -> bool) -> Vec<usize> {
        (0..TASKS).filter(|&task| test(task)).collect()
    }

    fn idle_reason(&self) -> &'static str {
        let is_busy = |task: usize| {
            matches!(
                self.tasks[task].state,
                State::Running(_) | State::Submitted | State::Reviewed(_)
            )
        };
        if self
            .tasks
            .iter()
            .all(|task| matches!(task.state, State::Done | State::Cancelled))
        {
            "finished"
        } else if self
            .tasks_where(|task| self.is_startable(task) || is_busy(task))
            .is_empty()
        {
            "needs_person"
        } else {
            "wait"
        }
    }

    /// Checks the reply to a claim. The agent must get the task that it already owns, or else one
    /// of `open`, or else the reason why there is no task.
    fn claim(&mut self, reply: &Value, open: &[usize], taken: State) {
        let own = self.tasks_where(|task| match self.tasks[task].state {
            State::Stale(agent) => taken == State::Running(agent),
            ref state => *state == taken,
        });
        let offered = if own.is_empty() { open } else { &own };
        match offered
            .iter()
            .find(|&&task| reply["task"]["id"] == id(task))
        {
            Some(&task) => (self.tasks[task].state, self.tasks[task].has_worktree) = (taken, true),
            None => assert!(
                offered.is_empty() && reply["reason"] == self.idle_reason(),
                "{offered:?}: {reply}"
            ),
        }
    }

    fn step(&mut self) {
        match self.random.u8(..7) {
            0 | 1 => {
                let agent = self.random.choice(WORKERS).unwrap();
                self.claim(
                    &claim(&self.f, agent),
                    &self.tasks_where(|task| self.is_startable(task)),
                    State::Running(agent),
                );
            }
            2 => {
                let agent = self.random.choice(REVIEWERS).unwrap();
                let open = self.tasks_where(|it| self.tasks[it].state == State::Submitted);
                self.claim(&claim_review(&self.f, agent), &open, State::Reviewed(agent));
            }
            _ => {
                let open = self.tasks_where(|task| {
                    !matches!(self.tasks[task].state, State::Done | State::Cancelled)
                });
                if let Some(task) = self.random.choice(open) {
                    self.tasks[task].state = self.act_on(task);
                }
            }
        }
    }

    /// Makes the DAG's branch red for a moment.
    fn visit_red_branch(&mut self) {
        self.f.write(&self.f.home, &[("broken", "")]);
        assert_eq!(self.f.cli(&["check", "feat/d"]).code, 1);
        self.dag_problems.insert("red");
        self.assert_all_agree();
        std::fs::remove_file(self.f.home.join("broken")).unwrap();
        self.f.cli_ok(&["check", "feat/d"]);
        self.dag_problems.remove("red");
    }

    /// Halts a run before it starts an agent. Only another run would remove the inbox item.
    fn halt_a_run(&mut self) {
        self.f.cli_ok(&["stop"]);
        assert_eq!(self.f.cli(&["run"]).code, 3);
        self.f.cli_ok(&["stop", "--release"]);
        self.dag_problems.insert("halted");
        self.assert_all_agree();
    }

    fn act_on(&mut self, task: usize) -> State {
        let f = &self.f;
        let id = id(task);
        let draw = self.random.u8(..12);
        let transition = |agent, name| f.call("task_transition", by(agent, name, &id));
        let is_startable = self.is_startable(task);
        let record = &mut self.tasks[task];
        let (_, state) = match (record.state.clone(), draw) {
            (State::Waiting(_) | State::Running(_) | State::Reviewed(_), 0) => {
                (transition("", "cancel"), State::Cancelled)
            }
            (State::Waiting(_), 1..6) if is_startable && !record.has_worktree => {
                f.write(&f.home, &[(&format!("park-{id}"), "")]);
                f.try_call("task_claim", json!({"task_id": id}))
                    .unwrap_err();
                std::fs::remove_file(f.home.join(format!("park-{id}"))).unwrap();
                record.has_worktree = true;
                (Value::Null, State::Parked)
            }
            (state @ State::Waiting(_), _) => {
                record.has_worker = draw > 2;
                let worker = if record.has_worker { "dev" } else { "nobody" };
                (
                    f.call(
                        "task_update",
                        json!({"task_id": id, "assigned_worker": worker}),
                    ),
                    state,
                )
            }
            (State::Parked | State::Stale(_), _) | (State::Running(_), 1) => {
                (transition("", "reassign"), State::Waiting("ready"))
            }
            (State::Asking, _) => (
                f.call("task_answer", json!({"task_id": id, "answer": "Blue."})),
                State::Waiting("ready"),
            ),
            (State::Running(agent), 2) => (
                f.call(
                    "task_worker_sync",
                    json!({"task_id": id, "worker_agent_id": agent, "event": "lost"}),
                ),
                State::Stale(agent),
            ),
            (State::Running(agent), 3..5) => (
                f.call(
                    "task_ask",
                    json!({"task_id": id, "agent_id": agent, "question": "Which colour?"}),
                ),
                State::Asking,
            ),
            (State::Running(agent), _) => {
                f.write(
                    worktree(&claim(f, agent)),
                    &[(&id, &self.random.u64(..).to_string())],
                );
                f.refused(
                    "superseded",
                    "task_transition",
                    by("a-stranger", "submit", &id),
                );
                (transition(agent, "submit"), State::Submitted)
            }
            (State::Submitted, ..7) => {
                let run = f.call(
                    "workflow_start",
                    json!({"workflow_id": "gate", "task_id": id}),
                );
                (
                    Value::Null,
                    State::Gated(run["run_id"].as_str().unwrap().to_owned()),
                )
            }
            (State::Submitted, _) => (transition("", "pass"), State::Done),
            (State::Reviewed(agent), ..5) => {
                (transition(agent, "rework"), State::Waiting("rework"))
            }
            (State::Reviewed(agent), _) => (transition(agent, "pass"), State::Done),
            (State::Gated(run), ..6) => (
                f.cli_ok(&["workflow", "approve", &run, "sign", "--role", "owner"])
                    .into(),
                State::Done,
            ),
            (State::Gated(run), _) => (
                f.call(
                    "workflow_control",
                    json!({"run_id": run, "action": "cancel"}),
                ),
                State::Held(run),
            ),
            (State::Held(run), _) => (
                f.cli_ok(&["workflow", "release", &run]).into(),
                State::Submitted,
            ),
            (state @ (State::Done | State::Cancelled), _) => (Value::Null, state),
        };
        state
    }

    fn assert_all_agree(&self) {
        let f = &self.f;
        let status: Value = serde_json::from_str(&f.cli_ok(&["status", "--json"])).unwrap();
        for (standing, count) in status["progress"].as_object().unwrap() {
            assert_eq!(
                *count,
                self.tasks_where(|task| self.standing(task) == standing)
                    .len(),
                "{standing}: {status}"
            );
        }
        let owner = |task: usize| match self.tasks[task].state {
            State::Running(agent) | State::Stale(agent) | State::Reviewed(agent) => {
                Some((id(task), agent))
            }
            _ => None,
        };
        assert_eq!(
            by_task(&status["held"], "agent_id"),
            (0..TASKS).filter_map(owner).collect()
        );

        let inbox: BTreeMap<_, _> = (0..TASKS)
            .filter_map(|task| Some((id(task), self.inbox_kind(task)?)))
            .collect();
        assert_eq!(by_task(&status["needs"], "kind"), inbox);
        assert_eq!(
            f.call("project_blockers", json!({}))["needs"],
            status["needs"]
        );
        let mut kinds = column(&status["needs"], "kind");
        kinds.retain(|kind| matches!(*kind, "red" | "halted"));
        kinds.sort_unstable();
        assert_eq!(kinds, Vec::from_iter(self.dag_problems.iter().copied()));
        assert!(self.idle_reason() != "needs_person" || !inbox.is_empty() || !kinds.is_empty());

        let steps = f.call("project_next_steps", json!({}));
        let advice = joined(&steps["next_steps"]);
        let ready = self.tasks_where(|it| self.is_startable(it));
        let submitted = self.tasks_where(|it| self.tasks[it].state == State::Submitted);
        assert_eq!(
            joined(&steps["actions"]).contains("task_prepare_start"),
            !ready.is_empty(),
            "{steps}"
        );
        for (label, tasks) in [
            ("Tasks ready: ", &ready),
            ("Tasks waiting for review: ", &submitted),
        ] {
            assert_eq!(advice.contains(label), !tasks.is_empty(), "{advice}");
            assert!(
                tasks.is_empty() || advice.contains(&format!("{label}{}.", tasks.len())),
                "{advice}"
            );
        }
        for (id, kind) in inbox
            .iter()
            .filter(|(_, kind)| !matches!(**kind, "review" | "approval"))
        {
            assert!(
                advice.contains(&format!("Task {id:?} ({kind})")),
                "{id}: {advice}"
            );
        }
        for kind in kinds {
            assert!(advice.contains(&format!("DAG \"d\" ({kind})")), "{advice}");
        }

        for (role, open) in [("worker", ready), ("reviewer", submitted)] {
            if open.is_empty() {
                let reply = f.call("task_claim", json!({"role": role}));
                assert_eq!(
                    (&reply["task"], &reply["reason"]),
                    (&Value::Null, &json!(self.idle_reason())),
                    "{role}"
                );
            }
            // A reviewer who names a held task may read it.
            let is_readable = |task: usize| {
                role == "reviewer"
                    && matches!(self.tasks[task].state, State::Gated(_) | State::Held(_))
            };
            for task in self.tasks_where(|task| !open.contains(&task) && !is_readable(task)) {
                let reply = f.try_call("task_claim", json!({"role": role, "task_id": id(task)}));
                assert!(reply.is_err(), "a {role} got t{task}: {reply:?}");
                let start = || f.try_call("task_transition", by("a-stranger", "start", &id(task)));
                assert!(role != "worker" || start().is_err(), "t{task} was started");
            }
        }
    }
}

/// Returns the value of `key` in each item that refers to a task, by task id.
fn by_task<'a>(list: &'a Value, key: &str) -> BTreeMap<String, &'a str> {
    let pairs = column(list, "task_id").into_iter().zip(column(list, key));
    pairs
        .filter(|(id, _)| !id.is_empty())
        .map(|(id, value)| (id.to_owned(), value))
        .collect()
}

fn joined(lines: &Value) -> String {
    lines
        .as_array()
        .unwrap()
        .iter()
        .map(|line| line.as_str().unwrap())
        .collect::<Vec<_>>()
        .join("\n")
}

#[test]
fn claims_status_blockers_next_steps_and_the_inbox_agree_after_every_step() {
    let mut seen = BTreeSet::new();
    for seed in 1..=4 {
        let mut walk = Walk::new(seed);
        for step in 0..STEPS {
            eprintln!(
                "seed {seed}, step {step}: {:?}",
                walk.tasks
                    .iter()
                    .map(|task| &task.state)
                    .collect::<Vec<_>>()
            );
            walk.step();
            walk.assert_all_agree();
            // The DAG has a branch once a task has been started.
            if step % 20 == 10 && walk.tasks.iter().any(|task| task.has_worktree) {
                walk.visit_red_branch();
                seen.insert("red");
            }
            if step == 20 && walk.idle_reason() != "finished" {
                walk.halt_a_run();
                seen.insert("halted");
            }
            seen.extend(
                (0..TASKS)
                    .filter_map(|task| walk.inbox_kind(task))
                    .chain([walk.idle_reason()]),
            );
            if walk.idle_reason() == "finished" {
                break;
            }
        }
    }
    for what in [
        "stuck",
        "parked",
        "question",
        "review",
        "approval",
        "stale",
        "red",
        "halted",
        "wait",
        "needs_person",
    ] {
        assert!(seen.contains(what), "no walk came to {what}");
    }
}
