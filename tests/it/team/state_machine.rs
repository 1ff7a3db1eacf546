//! Random transitions on random DAGs, compared with a model that is simple enough to read as the
//! specification.

use super::*;

const TASKS: usize = 5;
const STEPS: usize = 120;
const TRANSITIONS: [&str; 7] = [
    "start", "submit", "pass", "rework", "resume", "reassign", "cancel",
];

struct Model {
    states: [&'static str; TASKS],
    depends_on: Vec<Vec<usize>>,
    events: [usize; TASKS],
}

impl Model {
    fn is_unblocked(&self, task: usize) -> bool {
        self.depends_on[task]
            .iter()
            .all(|&dependency| self.states[dependency] == "done")
    }

    /// Returns the next state, or the error code if the transition is refused.
    fn outcome(&self, task: usize, transition: &str) -> Result<&'static str, &'static str> {
        match (self.states[task], transition) {
            ("assigned", "start") | ("rework_needed", "start" | "resume")
                if self.is_unblocked(task) =>
            {
                Ok("executing")
            }
            ("assigned", "start") => Err("dependencies_open"),
            ("executing", "submit") => Ok("review_pending"),
            ("review_pending", "pass") => Ok("done"),
            ("review_pending", "rework") => Ok("rework_needed"),
            ("executing" | "review_pending" | "rework_needed", "reassign") => Ok("assigned"),
            ("assigned" | "executing" | "review_pending" | "rework_needed", "cancel") => {
                Ok("cancelled")
            }
            _ => Err("invalid_transition"),
        }
    }

    fn ids_where(&self, test: impl Fn(usize, &str) -> bool) -> Vec<String> {
        (0..TASKS)
            .filter(|&task| test(task, self.states[task]))
            .map(|task| format!("t{task}"))
            .collect()
    }

    fn agrees_with(&self, f: &Fixture) {
        let is_waiting = |state: &str| matches!(state, "assigned" | "rework_needed");
        assert_eq!(
            column(
                &f.call("task_list", json!({"brief": true}))["tasks"],
                "state"
            ),
            self.states
        );
        let ready = f.call("task_query", json!({"ready_only": true, "brief": true}));
        assert_eq!(
            column(&ready["tasks"], "id"),
            self.ids_where(|task, state| is_waiting(state) && self.is_unblocked(task))
        );
        let report = f.call("dag_report", json!({"dag_id": "d"}));
        for (key, state) in [
            ("done_tasks", "done"),
            ("pending_tasks", "assigned"),
            ("cancelled_tasks", "cancelled"),
        ] {
            assert_eq!(
                report[key],
                self.ids_where(|_, its| its == state).len(),
                "{key}"
            );
        }
        let blockers = f.call("project_blockers", json!({}));
        assert_eq!(
            blockers["total"],
            blockers["blockers"].as_array().unwrap().len()
        );
    }
}

fn play(seed: u64) -> usize {
    let mut random = fastrand::Rng::with_seed(seed);
    let depends_on: Vec<Vec<usize>> = (0..TASKS)
        .map(|task| (0..task).filter(|_| random.u8(..3) == 0).collect())
        .collect();
    let plan = depends_on.iter().enumerate().map(|(task, dependencies)| {
        let dependencies: Vec<String> = dependencies.iter().map(|dependency| format!("t{dependency}")).collect();
        json!({"task_id": format!("t{task}"), "title": "T", "assigned_worker": "dev", "depends_on": dependencies})
    });
    let f = Fixture::with_project(&plan.collect::<Vec<_>>());
    let mut model = Model {
        states: ["assigned"; TASKS],
        depends_on,
        events: [1; TASKS],
    };
    for step in 0..STEPS {
        let task = random.usize(..TASKS);
        // Cancel is always legal and ends a task, so it is chosen rarely. Half of the choices
        // prefer a legal transition.
        let choices = &TRANSITIONS[..if random.u8(..25) == 0 { 7 } else { 6 }];
        let legal: Vec<&str> = choices
            .iter()
            .copied()
            .filter(|it| model.outcome(task, it).is_ok())
            .collect();
        let transition = random
            .choice(legal)
            .filter(|_| random.bool())
            .unwrap_or(choices[random.usize(..choices.len())]);
        let id = format!("t{task}");
        let context = format!("seed {seed}, step {step}: {transition} t{task}");
        let expected = model.outcome(task, transition);
        match (
            f.try_call("task_transition", by("", transition, &id)),
            expected,
        ) {
            (Ok(reply), Ok(state)) => {
                assert_eq!(reply["state"], state, "{context}");
                if state == "executing" {
                    f.write(
                        reply["metadata"]["git.worktree_path"].as_str().unwrap(),
                        &[(&id, &context)],
                    );
                }
                (model.states[task], model.events[task]) = (state, model.events[task] + 1);
            }
            (Err(refusal), Err(code)) => assert_eq!(refusal.code, code, "{context}"),
            (outcome, _) => panic!("{context}: expected {expected:?}, got {outcome:?}"),
        }
        model.agrees_with(&f);
        assert_eq!(
            f.call("task_history", json!({"task_id": id}))["total"],
            model.events[task],
            "{context}"
        );
    }
    let done = model.ids_where(|_, state| state == "done");
    assert_eq!(
        f.files("feat/d")[1..],
        done,
        "seed {seed}: the branch holds exactly the passed work"
    );
    done.len()
}

#[test]
fn random_transitions_follow_the_model() {
    let landed: usize = (1..=6).map(play).sum();
    assert!(
        landed >= 6,
        "the walks must get far enough to land work, and landed {landed} tasks"
    );
}
