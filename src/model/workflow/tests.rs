//! Tests for the workflow rules, including a property test that sends random events to random
//! workflows.

use std::collections::BTreeMap;
use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use super::definition::{BackoffKind, Retry};
use super::*;
use crate::error::{Code, Result};
use crate::model::Timestamp;

fn workflow(value: Value) -> Result<Workflow> {
    Workflow::new(parse(value, &mut Vec::new())?)
}

/// Builds the JSON of a workflow. Each node's id is its index.
fn graph(mut nodes: Vec<Value>, edges: impl IntoIterator<Item = (usize, usize)>) -> Value {
    nodes
        .iter_mut()
        .enumerate()
        .for_each(|(index, node)| node["node_id"] = json!(index.to_string()));
    let edges: Vec<Value> = edges
        .into_iter()
        .map(|(from, to)| json!({"from": from, "to": to}))
        .collect();
    json!({"workflow_id": "w", "nodes": nodes, "edges": edges})
}

/// Builds the JSON of a workflow whose nodes run one after another.
fn line(nodes: Vec<Value>) -> Value {
    let edges = (1..nodes.len()).map(|index| (index - 1, index));
    graph(nodes, edges)
}

fn command(operation: &str) -> Value {
    json!({"type": "deterministic_command", "operation_id": operation})
}

fn approval() -> Value {
    json!({"type": "approval", "required_role": "owner", "expires_after_seconds": 100})
}

/// Starts and settles a workflow run that holds a task.
fn started(definition: Value, facts: &RunFacts) -> WorkflowRun {
    let header = RunHeader {
        namespace_id: "p".into(),
        run_id: "run-1".into(),
        workflow_id: "w".into(),
        revision: 1,
        task_id: Some("a".into()),
        dag_id: None,
        holds_dag: false,
        input_hash: hash("{}"),
        idempotency_key: None,
        created_at: Timestamp::from_seconds(1_000_000),
    };
    let mut run = WorkflowRun::new(header, workflow(definition).unwrap(), "{}".into());
    run.settle(facts);
    run
}

/// Returns the facts for a task that has submitted `commit`.
fn submitted(commit: &str) -> RunFacts {
    RunFacts {
        task_commit: Some(commit.into()),
        ..RunFacts::default()
    }
}

fn answer(approve: bool) -> Answer {
    Answer {
        approve,
        role: Some("owner".into()),
        ..Answer::default()
    }
}

fn approve(run: &mut WorkflowRun, index: usize, facts: &RunFacts) {
    run.decide(index, &answer(true), facts).unwrap();
    run.settle(facts);
}

fn failure() -> StepResult {
    StepResult::Failed {
        failure: Failure::OperationError,
        reason: "no".into(),
        output: None,
        may_retry: true,
    }
}

/// Runs one attempt at a step with the given result, and settles the workflow run.
fn attempt(run: &mut WorkflowRun, index: usize, facts: &RunFacts, result: StepResult) {
    assert!(run.startable().contains(&index));
    run.begin(index, facts, false);
    run.finish(index, run.steps[index].attempts, result);
    run.settle(facts);
}

/// Returns the states of all steps, separated by spaces.
fn states(run: &WorkflowRun) -> String {
    run.steps
        .iter()
        .map(|step| step.state.to_string())
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn loose_spelling_and_node_order_do_not_change_the_hash() {
    let clean = json!({"workflow_id": "w", "edges": [{"from": "a", "to": "b"}], "nodes": [
        {"node_id": "a", "type": "deterministic_command", "operation_id": "x", "retry": {"max_attempts": 3, "backoff": "none"}},
        {"node_id": "b", "type": "wait", "timeout_seconds": 5}]});
    let loose = json!({"workflowId": "w", "edges": r#"{"from": "a", "to": "b"}"#, "nodes": [
        {"nodeId": "b", "type": "WAIT", "timeoutSeconds": 5.0, "retry": null},
        {"nodeId": "a", "type": "DeterministicCommand", "operationId": "x", "retry": {"maxAttempts": "3", "backoff": "None"}}]});
    assert_eq!(
        workflow(clean).unwrap().definition.hash(),
        workflow(loose).unwrap().definition.hash()
    );
}

#[test]
fn the_stored_form_reads_back_through_the_parser() {
    let definition = Definition::safe_default();
    let mut warnings = Vec::new();
    assert_eq!(parse(json!(definition), &mut warnings).unwrap(), definition);
    assert_eq!(warnings, [""; 0]);
}

#[test]
fn backoff_delays_follow_their_kind_until_the_attempts_run_out() {
    let delays = |backoff| {
        (1..=4).map(move |failures| {
            Retry {
                max_attempts: 4,
                backoff,
                delay_seconds: 3,
            }
            .delay_after(failures)
        })
    };
    assert!(delays(BackoffKind::None).eq([Some(0), Some(0), Some(0), None]));
    assert!(delays(BackoffKind::Linear).eq([Some(3), Some(6), Some(9), None]));
    assert!(delays(BackoffKind::Exponential).eq([Some(3), Some(6), Some(12), None]));
}

#[test]
fn a_voided_decision_resets_every_step_except_the_task_step() {
    let nodes = vec![
        json!({"type": "task"}),
        command("test"),
        json!({"type": "review"}),
        approval(),
    ];
    let facts = submitted("c1");
    let mut run = started(line(nodes), &facts);
    attempt(&mut run, 1, &facts, StepResult::Succeeded(json!({})));
    approve(&mut run, 2, &facts);
    assert_eq!(states(&run), "succeeded succeeded succeeded waiting");
    for changed in [
        submitted("c2"),
        RunFacts {
            config: "other".into(),
            ..facts
        },
    ] {
        let mut run = run.clone();
        run.settle(&changed);
        assert_eq!(
            (states(&run).as_str(), run.steps[0].attempts),
            ("succeeded pending pending pending", 1)
        );
    }
}

#[test]
fn with_no_decision_made_a_new_configuration_repeats_nothing() {
    let facts = submitted("c1");
    let mut run = started(line(vec![command("test"), approval()]), &facts);
    attempt(&mut run, 0, &facts, StepResult::Succeeded(json!({})));
    run.settle(&RunFacts {
        config: "other".into(),
        ..facts
    });
    assert_eq!(states(&run), "succeeded waiting");
}

#[test]
fn an_agents_own_commit_voids_neither_its_approval_nor_one_before_it() {
    let unsubmitted = RunFacts::default();
    let mut run = started(
        line(vec![approval(), json!({"type": "agent"}), approval()]),
        &unsubmitted,
    );
    approve(&mut run, 0, &unsubmitted);
    approve(&mut run, 1, &unsubmitted);
    attempt(
        &mut run,
        1,
        &submitted("c1"),
        StepResult::Succeeded(json!({})),
    );
    assert_eq!(states(&run), "succeeded succeeded waiting");
}

#[test]
fn an_approval_parallel_to_an_agent_is_asked_again_without_repeating_the_agent() {
    let unsubmitted = RunFacts::default();
    let nodes = vec![approval(), json!({"type": "agent"}), command("task_pass")];
    let mut run = started(graph(nodes, [(0, 2), (1, 2)]), &unsubmitted);
    approve(&mut run, 0, &unsubmitted);
    approve(&mut run, 1, &unsubmitted);
    attempt(&mut run, 1, &unsubmitted, StepResult::Succeeded(json!({})));
    run.settle(&submitted("c1"));
    assert_eq!(states(&run), "waiting succeeded pending");
}

#[test]
fn decisions_that_led_to_a_landing_are_not_asked_again() {
    let facts = submitted("c1");
    let mut run = started(
        line(vec![
            approval(),
            command("task_pass"),
            json!({"type": "wait"}),
        ]),
        &facts,
    );
    approve(&mut run, 0, &facts);
    attempt(&mut run, 1, &facts, StepResult::Succeeded(json!({})));
    run.settle(&RunFacts {
        config: "other".into(),
        ..facts
    });
    assert_eq!(states(&run), "succeeded succeeded waiting");
}

#[test]
fn a_decision_with_an_outdated_fingerprint_is_refused() {
    let mut run = started(line(vec![approval()]), &submitted("c1"));
    let shown = Answer {
        fingerprint: run.fingerprints(&submitted("c1")).pop(),
        ..answer(true)
    };
    run.settle(&submitted("c2"));
    assert_eq!(
        run.decide(0, &shown, &submitted("c2")).unwrap_err().code,
        Code::Superseded
    );
    assert_eq!(states(&run), "waiting");
}

/// Something that can happen to a workflow run in the property test.
#[derive(Clone, Copy, Debug)]
enum Event {
    Begin,
    Succeed,
    Fail,
    /// The process of a running step dies.
    Die,
    Approve,
    Deny,
    Wake,
    /// Time passes.
    Tick,
    /// The task submits a new commit.
    Commit,
    /// The user trusts a new configuration.
    Trust,
    Pause,
    Resume,
    Cancel,
}

fn any_graph() -> impl Strategy<Value = Value> {
    let node = (
        0..10,
        1..4u32,
        prop::sample::select(vec!["none", "linear", "exponential"]),
    );
    let node = node.prop_map(|(kind, max_attempts, backoff)| match kind {
        0 => json!({"type": "task", "await": "submitted"}),
        1 => json!({"type": "agent"}),
        2 => json!({"type": "review"}),
        3 => approval(),
        4 => json!({"type": "wait", "timeout_seconds": 20}),
        5 => command("identity"),
        6 => command("task_pass"),
        7 => command("external"),
        _ => json!({"type": "deterministic_command", "operation_id": "x", "retry": {"max_attempts": max_attempts, "backoff": backoff}}),
    });
    let edges = prop::collection::btree_set((0..9usize, 0..9usize), 0..40);
    (prop::collection::vec(node, 1..9), edges).prop_map(|(nodes, edges)| {
        let count = nodes.len();
        graph(
            nodes,
            edges
                .into_iter()
                .filter(|(from, to)| to < from && *from < count),
        )
    })
}

fn any_event() -> impl Strategy<Value = (Event, usize)> {
    use Event::*;
    let common = prop::sample::select(vec![
        Begin, Begin, Succeed, Succeed, Approve, Approve, Wake, Tick, Resume,
    ]);
    let rare = prop::sample::select(vec![
        Fail, Fail, Fail, Die, Die, Die, Commit, Commit, Trust, Trust, Pause, Deny, Cancel,
    ]);
    (prop_oneof![3 => common, 1 => rare], any::<usize>())
}

/// A workflow run and its environment.
struct World {
    run: WorkflowRun,
    facts: RunFacts,
    /// The test's own record of the configuration and the commit for which each step was approved.
    approved_under: BTreeMap<usize, (String, Option<crate::model::CommitId>)>,
}

impl World {
    /// Applies an event, and checks the invariants. `pick` chooses among the steps that the event
    /// could affect.
    fn apply(&mut self, event: Event, pick: usize) {
        let before = self.run.clone();
        let Self { run, facts, .. } = self;
        let one_of = |found: Vec<usize>| found.get(pick % found.len().max(1)).copied();
        let running = one_of(run.steps_where(|step| step.state == StepState::Running));
        let mut finish = |result| {
            running.into_iter().for_each(|index| {
                run.finish(
                    index,
                    before.steps[index].attempts,
                    StepResult::clone(&result),
                )
            })
        };
        match event {
            Event::Succeed => finish(StepResult::Succeeded(json!(pick))),
            Event::Fail => finish(failure()),
            Event::Die => finish(StepResult::Interrupted),
            Event::Begin => one_of(run.startable())
                .into_iter()
                .for_each(|index| self.begin(index)),
            Event::Approve | Event::Deny => {
                if let Some(index) = one_of(run.steps_where(|step| step.question().is_some())) {
                    run.decide(index, &answer(matches!(event, Event::Approve)), facts)
                        .unwrap();
                    self.approved_under
                        .insert(index, (facts.config.clone(), facts.task_commit.clone()));
                }
            }
            Event::Wake => {
                let waiting = one_of(run.steps_where(|step| step.awaiting == Some(Awaiting::Wake)));
                waiting
                    .into_iter()
                    .for_each(|index| run.wake(Some(&index.to_string())).unwrap());
            }
            Event::Tick => run.now = run.now.plus(Duration::from_secs(1 + pick as u64 % 15)),
            Event::Commit => facts.task_commit = Some(pick.to_string().into()),
            Event::Trust => facts.config = pick.to_string(),
            Event::Pause | Event::Resume => {
                assert_eq!(
                    run.set_paused(matches!(event, Event::Pause)).is_ok(),
                    before.is_open()
                )
            }
            Event::Cancel => assert_eq!(run.cancel("").is_ok(), before.is_open()),
        }
        self.run.settle(&self.facts);
        self.check(&before, matches!(event, Event::Commit | Event::Trust));
    }

    /// Starts a step. First asserts that all earlier steps have succeeded, and that their approvals
    /// were given for the current configuration and commit.
    fn begin(&mut self, index: usize) {
        let Self {
            run,
            facts,
            approved_under,
        } = self;
        let nodes = run.workflow.nodes();
        let leads_here = run.workflow.with_ancestors(|other, _| other == index);
        let landed = run.workflow.with_ancestors(|other, node| {
            node.is_task_pass() && run.steps[other].state == StepState::Succeeded
        });
        let before_agent = run.workflow.with_ancestors(|_, node| node.is_agent());
        for other in (0..nodes.len()).filter(|&other| leads_here[other]) {
            assert!(other == index || run.steps[other].state == StepState::Succeeded);
            if matches!(
                nodes[other].kind,
                Kind::Review | Kind::Approval { .. } | Kind::Agent { .. }
            ) && !landed[other]
            {
                let (config, commit) = &approved_under[&other];
                assert!(
                    *config == facts.config
                        && (before_agent[other] || *commit == facts.task_commit)
                );
            }
        }
        assert!(!run.status.paused);
        let external = nodes[index].command() == Some(Command::Registered("external"));
        run.begin(index, facts, external);
    }

    /// Asserts the invariants that must be true after every event.
    fn check(&self, before: &WorkflowRun, may_void: bool) {
        let run = &self.run;
        if !before.is_open() {
            assert_eq!(
                run.head, before.head,
                "a finished workflow run never changes"
            );
        }
        for ((step, old), node) in run
            .steps
            .iter()
            .zip(&before.steps)
            .zip(run.workflow.nodes())
        {
            assert!(
                may_void || old.state.is_open() || step == old,
                "only a voided decision reopens a finished step"
            );
            assert!(step.failures <= node.retry.map_or(1, |retry| retry.max_attempts));
            assert!(run.is_open() || !step.state.is_open());
            let was_interrupted =
                old.state == StepState::Running && old.external && step.failures == old.failures;
            assert!(
                may_void || !was_interrupted || step.state != StepState::Pending,
                "an external step needs a person"
            );
        }
        let all_succeeded = run
            .steps
            .iter()
            .all(|step| step.state == StepState::Succeeded);
        assert_eq!(run.status.state == RunState::Succeeded, all_succeeded);
        assert_eq!(run.status.holding, !all_succeeded);
        assert_eq!(
            run.status.state == RunState::Failed,
            run.status.failure_reason.is_some()
        );
    }
}

/// Verifies the hash chain of `run` with the given records.
fn verify_chain(run: &WorkflowRun, records: &[ChainRecord]) -> Result<()> {
    let payloads = run
        .unsaved_payloads
        .iter()
        .map(|text| (hash(text), text.clone()))
        .collect();
    verify(
        &run.header,
        &run.workflow,
        records,
        (&run.status, &run.head),
        &payloads,
    )
}

proptest! {
    #![proptest_config(Config {
        cases: 200,
        rng_seed: RngSeed::Fixed(8),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn random_graphs_keep_the_rules_under_random_failures_and_decisions(
        definition in any_graph(),
        events in prop::collection::vec(any_event(), 0..50),
        deleted: prop::sample::Index,
    ) {
        let facts = RunFacts::default();
        let mut world = World {
            run: started(definition, &facts),
            facts,
            approved_under: BTreeMap::new(),
        };
        events
            .into_iter()
            .for_each(|(event, pick)| world.apply(event, pick));

        // If every step is approved and succeeds from now on, the workflow run must finish.
        world.apply(Event::Resume, 0);
        world.apply(Event::Commit, 0);
        for _ in 0..40 {
            if world.run.is_open() {
                [
                    Event::Approve,
                    Event::Wake,
                    Event::Begin,
                    Event::Succeed,
                    Event::Tick,
                ]
                .into_iter()
                .for_each(|event| world.apply(event, 0));
            }
        }
        let run = &world.run;
        prop_assert!(!run.is_open(), "{}", states(run));

        let mut records = run.unsaved_records.clone();
        let mut replayed = WorkflowRun::without_records(run.header.clone(), run.workflow.clone(), run.now);
        replayed.replay(&records, &run.head);
        replayed.require_intact().unwrap();
        prop_assert_eq!(
            (&replayed.steps, &replayed.status, &replayed.step_hashes),
            (&run.steps, &run.status, &run.step_hashes)
        );
        verify_chain(run, &records).unwrap();
        records.remove(deleted.index(records.len()));
        prop_assert!(verify_chain(run, &records).is_err());
    }
}
