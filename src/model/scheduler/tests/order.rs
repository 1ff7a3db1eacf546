//! Tests for the scheduling rules, including a simulation of whole runs.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::model::TaskId;
use crate::model::scheduler::order::SchedulingState::{
    Excluded, HasEarlierWork, InProgress, Interrupted, Landing, NotStarted,
};
use crate::model::scheduler::order::*;

fn task(
    id: &str,
    position: SchedulingState,
    waits_for: &[&str],
    output_files: &[&str],
) -> ScheduledTask {
    ScheduledTask {
        id: id.into(),
        priority: 0,
        waits_for: waits_for.iter().map(|id| (*id).into()).collect(),
        output_files: output_files.iter().map(ToString::to_string).collect(),
        changed_files: Vec::new(),
        has_lost_race: false,
        state: position,
    }
}

/// Returns the ids of the tasks that would start now, separated by spaces.
fn started(plan: &[ScheduledTask], jobs: usize, reuses_worktrees: bool) -> String {
    tasks_to_start(plan, jobs, reuses_worktrees)
        .iter()
        .map(|task| &*task.id)
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn priority_comes_first_and_then_the_longest_chain() {
    let mut plan = ["a", "b", "urgent"]
        .map(|id| task(id, NotStarted, &[], &[]))
        .to_vec();
    plan.extend(
        [("a1", "a"), ("a2", "a"), ("b1", "b"), ("b2", "b1")]
            .map(|(id, on)| task(id, NotStarted, &[on], &[])),
    );
    plan[2].priority = 1;
    assert_eq!(started(&plan, 9, false), "urgent b a");
}

#[test]
fn folders_and_wildcards_overlap_with_what_they_cover() {
    for (ours, theirs, expected) in [
        ("src/a.rs", "./src//a.rs", true),
        ("src/", "src/a.rs", true),
        ("src/*.rs", "src/a.rs", true),
        ("**/a.rs", "src/a.rs", true),
        ("src/a", "src/ab", false),
        ("src/*.rs", "src/a.py", false),
        ("", "a", false),
    ] {
        assert_eq!(
            declared_files_overlap(&[ours.into()], &[theirs.into()]),
            expected,
            "{ours} and {theirs}"
        );
    }
}

#[test]
fn an_excluded_task_releases_its_files_but_a_task_that_was_sent_back_keeps_them() {
    let plan = |position| {
        [
            task("z", position, &[], &["f"]),
            ScheduledTask {
                priority: 1,
                ..task("a", NotStarted, &[], &["f"])
            },
        ]
    };
    assert_eq!(
        [Excluded, HasEarlierWork, InProgress].map(|position| started(&plan(position), 2, false)),
        ["a", "z", ""]
    );
}

#[test]
fn a_free_job_waits_only_for_an_imminent_landing_that_unblocks_a_better_task() {
    let plan = |is_imminent, urgency| {
        let next = ScheduledTask {
            priority: urgency,
            ..task("next", NotStarted, &["landing"], &[])
        };
        [
            task("landing", Landing { is_imminent }, &[], &[]),
            next,
            task("other", NotStarted, &[], &[]),
        ]
    };
    assert_eq!(started(&plan(true, 1), 1, false), "");
    assert_eq!(started(&plan(true, 1), 2, false), "other");
    assert_eq!(started(&plan(false, 1), 1, false), "other");
    assert_eq!(started(&plan(true, -1), 1, false), "other");
    assert_eq!(started(&plan(true, -1), 1, true), "");
}

#[test]
fn a_task_that_was_interrupted_while_resolving_a_race_keeps_its_turn() {
    let loser = |id, position| ScheduledTask {
        has_lost_race: true,
        changed_files: vec!["f".into()],
        ..task(id, position, &[], &[])
    };
    let plan = [
        ScheduledTask {
            priority: 1,
            ..loser("a", HasEarlierWork)
        },
        loser("z", Interrupted),
    ];
    assert_eq!(
        (
            started(&plan, 2, false),
            &*task_with_turn(&plan, &plan[0]).unwrap().id
        ),
        ("z".into(), "z")
    );
}

/// A generated task: its priority, and bit masks of its dependencies, its declared files and its
/// changed files.
type GeneratedTask = (i64, u16, u8, u8);

/// Converts generated tasks into a list of tasks named `t0`, `t1` and so on.
fn plan_of(generated: &[GeneratedTask]) -> Vec<ScheduledTask> {
    let files = |mask: u8| {
        (0..4)
            .filter(|bit| mask & (1 << bit) != 0)
            .map(|bit| format!("f{bit}"))
            .collect()
    };
    let planned =
        |(index, (priority, after, declared, touched)): (usize, &GeneratedTask)| ScheduledTask {
            priority: *priority,
            waits_for: (0..index)
                .filter(|bit| after & (1 << bit) != 0)
                .map(|bit| format!("t{bit}").into())
                .collect(),
            output_files: files(*declared),
            changed_files: files(*touched),
            ..task(&format!("t{index}"), NotStarted, &[], &[])
        };
    generated.iter().enumerate().map(planned).collect()
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(12),
        failure_persistence: None,
        ..Default::default()
    })]

    /// Simulates a run. A landing conflicts if one of the task's changed files has changed on the
    /// branch since the task's worker started. A worker that replaces an interrupted worker
    /// continues with that worker's merge, and does not get a newer one.
    #[test]
    fn every_task_lands_in_order_without_overlap_and_loses_at_most_one_race(
        generated in vec(
            (0..3i64, (any::<u16>(), any::<u16>()).prop_map(|(a, b)| a & b), 0..16u8, 0..16u8),
            1..14,
        ),
        jobs in 1..6usize,
        reuses_worktrees: bool,
        choices in vec(any::<usize>(), 50),
    ) {
        let mut plan = plan_of(&generated);
        let mut outdated: Vec<TaskId> = Vec::new();
        for step in 0.. {
            prop_assert!(
                step < 20 * generated.len() + choices.len(),
                "it never ends: {plan:?}"
            );
            let busy = plan
                .iter()
                .filter(|task| task.state == InProgress && task_with_turn(&plan, task).is_none());
            let free_jobs = jobs.saturating_sub(busy.count());
            let starting: Vec<TaskId> = tasks_to_start(&plan, free_jobs, reuses_worktrees)
                .iter()
                .map(|task| task.id.clone())
                .collect();
            prop_assert!(starting.len() <= free_jobs);
            for task in plan.iter_mut().filter(|task| starting.contains(&task.id)) {
                prop_assert!(task.waits_for.is_empty(), "{} started early", task.id);
                outdated.retain(|id| *id != task.id || task.state == Interrupted);
                task.state = InProgress;
            }
            let in_flight: Vec<&ScheduledTask> = plan.iter().filter(|task| task.is_in_flight()).collect();
            for (index, task) in in_flight.iter().enumerate() {
                prop_assert!(
                    !in_flight[..index]
                        .iter()
                        .any(|other| share_a_file(&task.output_files, &other.output_files))
                );
            }

            let can_move =
                |task: &&ScheduledTask| task.state != InProgress || task_with_turn(&plan, task).is_none();
            let movable: Vec<&ScheduledTask> = in_flight.into_iter().filter(can_move).collect();
            prop_assert!(!movable.is_empty(), "tasks starve: {plan:?}");
            let moved = movable[choices[step % choices.len()] % movable.len()].clone();
            let index = plan.iter().position(|task| task.id == moved.id).unwrap();
            if moved.state == InProgress
                && moved.has_lost_race
                && choices
                    .get(step)
                    .is_some_and(|choice| choice / 16 % 2 == 0)
            {
                plan[index].state = Interrupted;
                // The other tasks make progress before the interrupted task restarts.
                let is_free =
                    |task: &ScheduledTask| task.state == InProgress && task_with_turn(&plan, task).is_none();
                let landing: Vec<TaskId> = plan
                    .iter()
                    .filter(|task| is_free(task))
                    .map(|task| task.id.clone())
                    .collect();
                for task in plan.iter_mut().filter(|task| landing.contains(&task.id)) {
                    task.state = Landing { is_imminent: false };
                }
            } else if moved.state == InProgress {
                plan[index].state = Landing {
                    is_imminent: step % 2 == 0,
                };
            } else if outdated.contains(&moved.id) {
                prop_assert!(!moved.has_lost_race, "{} lost twice", moved.id);
                plan[index].state = HasEarlierWork;
                plan[index].has_lost_race = true;
            } else {
                plan.remove(index);
                plan.iter_mut()
                    .for_each(|task| task.waits_for.retain(|id| *id != moved.id));
                let overlapping = plan
                    .iter()
                    .filter(|task| share_a_file(&task.changed_files, &moved.changed_files));
                outdated.extend(overlapping.map(|task| task.id.clone()));
            }
            if plan.is_empty() {
                break;
            }
        }
    }
}
