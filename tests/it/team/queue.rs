//! The landing queue: batches, squash, and approvals that outlive their callers.
#![cfg(unix)]

use super::*;

/// A check that records the task files it sees, and waits while `$HOME/shut` exists. It fails if
/// both `left` and `right` exist.
const CHECK: &str = r#"echo $(ls | grep '^.$') >> "$HOME/runs"
while [ -e "$HOME/shut" ]; do sleep 0.05; done
if [ -e left ] && [ -e right ]; then echo both sides; exit 1; fi"#;

struct Queue {
    f: Fixture,
    calls: Vec<(Client, u64)>,
}

impl Queue {
    /// Creates a project where every task is in review. Each has a file named after it, and the
    /// files that `extra` lists for it.
    fn new(ids: &[&str], review: &str, extra: &[(&str, &str)]) -> Self {
        let f = Fixture::with_project(&ids.iter().map(|id| task(id, &[])).collect::<Vec<_>>());
        let run = f.script("check", CHECK);
        f.configure(&format!(
            "[operations.test]\nrun = {run}\n[review]\nchecks = [\"test\"]\nretries = 0\n{review}\n"
        ));
        for id in ids {
            let names = extra
                .iter()
                .filter(|(task, _)| task == id)
                .map(|(_, name)| *name)
                .chain([*id]);
            f.ready_for_review(id, &names.map(|name| (name, *id)).collect::<Vec<_>>());
        }
        f.write(&f.home, &[("runs", "")]);
        Self {
            f,
            calls: Vec::new(),
        }
    }

    /// Passes the tasks in order, each on its own server, while the first task's check is blocked.
    fn line_up(&mut self, ids: &[&str]) {
        self.f.write(&self.f.home, &[("shut", "")]);
        for id in ids {
            let mut client = self.f.client();
            let call = client.send_call("task_transition", by("", "pass", id));
            self.calls.push((client, call));
            wait_until("it is queued", || {
                self.landings()["queue"]
                    .as_array()
                    .is_some_and(|it| it.contains(&json!(id)))
            });
            wait_until("the first check runs", || !self.runs().is_empty());
        }
    }

    fn open(&self) {
        std::fs::remove_file(self.f.home.join("shut")).unwrap();
    }

    /// Unblocks the checks. Returns the landing status of each pass, or its error code.
    fn outcomes(&mut self) -> Vec<String> {
        self.open();
        let outcome = |(mut client, call): (Client, u64)| match client.reply(call) {
            Ok(reply) => reply["landing"]["status"].as_str().unwrap().to_owned(),
            Err(refusal) => refusal.code,
        };
        self.calls.drain(..).map(outcome).collect()
    }

    fn kill_callers(&mut self) {
        self.calls
            .drain(..)
            .rev()
            .for_each(|(mut client, _)| client.kill());
        self.open();
    }

    fn landings(&self) -> Value {
        serde_json::from_str::<Value>(&self.f.cli_ok(&["status", "--json"])).unwrap()["landings"][0]
            .clone()
    }

    fn runs(&self) -> Vec<String> {
        std::fs::read_to_string(self.f.home.join("runs"))
            .unwrap()
            .lines()
            .map(String::from)
            .collect()
    }

    /// Returns the task files at each commit that has been the branch's tip.
    fn tips(&self) -> Vec<String> {
        let files = |tip| {
            self.f
                .files(tip)
                .into_iter()
                .filter(|name| name.len() == 1)
                .collect::<Vec<_>>()
                .join(" ")
        };
        self.f
            .git(&["reflog", "--format=%H", "feat/d"])
            .lines()
            .rev()
            .map(files)
            .filter(|it| !it.is_empty())
            .collect()
    }
}

#[test]
fn waiting_tasks_land_together_after_one_check() {
    let mut queue = Queue::new(&["a", "b", "c", "d", "e"], "batch = 3", &[]);
    queue.line_up(&["a", "b", "c", "d", "e"]);
    let landings = queue.landings();
    assert_eq!(landings["queue"], json!(["a", "b", "c", "d", "e"]));
    assert!(
        landings["lock_holder"].as_str().unwrap().contains("task a"),
        "{landings}"
    );
    assert_eq!(queue.outcomes(), ["landed"; 5]);
    assert_eq!(queue.runs(), ["a", "a b c d", "a b c d e"]);
    assert_eq!(queue.tips(), queue.runs());
    assert_eq!(queue.landings(), Value::Null);
}

#[test]
fn a_failing_batch_is_split_and_only_the_task_at_fault_goes_back() {
    let mut queue = Queue::new(
        &["a", "b", "c", "d", "e"],
        "batch = 8",
        &[("b", "left"), ("d", "right")],
    );
    queue.line_up(&["a", "b", "c", "d", "e"]);
    assert_eq!(
        queue.outcomes(),
        ["landed", "landed", "landed", "check_failed", "landed"]
    );
    assert_eq!(queue.tips(), ["a", "a b c", "a b c e"]);
    assert!(briefing(&claim(&queue.f, "w")).contains("both sides"));
}

#[test]
fn a_conflict_within_a_batch_waits_for_the_other_tasks_outcome() {
    let extra = [
        ("a", "left"),
        ("b", "right"),
        ("b", "shared"),
        ("c", "shared"),
    ];
    let mut queue = Queue::new(&["a", "b", "c"], "batch = 8", &extra);
    queue.line_up(&["a", "b", "c"]);
    assert_eq!(queue.outcomes(), ["landed", "check_failed", "landed"]);

    let mut queue = Queue::new(&["a", "b", "c"], "batch = 8", &extra[2..]);
    queue.line_up(&["a", "b", "c"]);
    assert_eq!(queue.outcomes(), ["landed", "landed", "conflict"]);
}

#[test]
fn taking_a_task_back_withdraws_its_approval_even_while_it_is_checked() {
    for transition in ["rework", "reassign", "cancel"] {
        let mut queue = Queue::new(&["a", "b", "c"], "batch = 8", &[]);
        queue.line_up(&["a", "b", "c"]);
        queue.f.transition("a", transition);
        queue.f.transition("b", transition);
        assert_eq!(
            queue.outcomes(),
            ["invalid_transition", "invalid_transition", "landed"],
            "{transition}"
        );
        assert_eq!(queue.tips(), ["c"], "{transition}");
    }
}

#[test]
fn a_new_hold_or_a_newly_trusted_file_withdraws_an_approval() {
    let mut queue = Queue::new(&["a", "b"], "", &[]);
    queue.line_up(&["a", "b"]);
    let gate = json!({"workflow_id": "gate", "nodes": [{"node_id": "sign", "type": "approval", "required_role": "owner"}]});
    queue.f.call("workflow_save", json!({"workflow": gate}));
    queue.f.call(
        "workflow_start",
        json!({"workflow_id": "gate", "task_id": "b"}),
    );
    queue.f.configure("[review]\nbatch = 2\n");
    assert_eq!(queue.outcomes(), ["superseded", "held_by_workflow"]);
    assert_eq!(queue.tips(), [""; 0]);
}

#[test]
fn an_approval_outlives_its_caller_and_lands_with_the_next_landing() {
    let mut queue = Queue::new(&["a", "b", "c"], "batch = 8", &[]);
    queue.line_up(&["a", "b"]);
    queue.kill_callers();
    let f = &queue.f;
    assert_eq!(queue.landings()["queue"], json!(["a", "b"]));
    assert_eq!(
        f.call("project_blockers", json!({}))["needs"][0]["command"],
        "agentflow task pass a"
    );
    f.transition("c", "pass");
    assert_eq!([f.state("a"), f.state("b")], ["done", "done"]);
    assert_eq!(queue.tips(), ["a b c"]);
    assert_eq!(f.transition("b", "pass")["landing"]["status"], "landed");
    assert_eq!(f.git(&["branch", "--list", "agentflow-*"]), "");
}

#[test]
fn an_orphaned_approval_does_not_pass_a_later_commit() {
    let mut queue = Queue::new(&["a", "b"], "batch = 8", &[]);
    queue.line_up(&["a"]);
    queue.kill_callers();
    let f = &queue.f;
    f.transition("a", "rework");
    f.ready_for_review("a", &[("x", "unreviewed")]);
    f.transition("b", "pass");
    assert_eq!(
        (queue.tips(), f.state("a")),
        (vec!["b".to_owned()], "review_pending".to_owned())
    );
}

#[test]
fn a_squash_is_one_commit_that_counts_as_the_reviewed_one() {
    let f = Fixture::with_project(&[task("a", &[]), task("b", &[]), task("c", &["a"])]);
    f.configure("[review]\nstrategy = \"squash\"\n");
    let place = f.start("a");
    f.commit(&place, &[("first", "")]);
    f.commit(&place, &[("second", "")]);
    f.submit("a");
    f.deliver("b");
    f.transition("a", "pass");
    f.deliver("c");
    assert_eq!(
        f.git(&["log", "--reverse", "--format=%s", "main..feat/d"]),
        "Change b.txt\nChange first\nChange c.txt"
    );
    assert!(f.files("feat/d").contains(&"second".to_owned()));
    assert_eq!(
        (
            place.exists(),
            f.git(&["branch", "--list", "agentflow-*"]).as_str()
        ),
        (false, "")
    );
}

#[test]
fn no_dag_has_the_main_branch_and_twins_do_not_merge_half_done_work() {
    let f = Fixture::with_project(&[task("a", &[]), task("b", &[])]);
    for branch in ["main", "MAIN", "refs/heads/main"] {
        f.refused(
            "invalid_argument",
            "dag_create",
            json!({"dag_id": "x", "title": "X", "branch": branch}),
        );
    }
    let twin = f.call(
        "dag_create",
        json!({"dag_id": "twin", "title": "Twin", "branch": "feat/d"}),
    );
    assert!(twin["warnings"].to_string().contains("feat/d"), "{twin}");
    f.call(
        "task_create_batch",
        json!({"dag_id": "twin", "tasks": [task("t", &[])]}),
    );
    f.deliver("a");
    f.deliver("t");
    f.refused("invalid_transition", "dag_merge", json!({"dag_id": "twin"}));
    f.deliver("b");
    f.call("dag_merge", json!({"dag_id": "twin"}));
}

#[test]
fn a_running_setup_is_shown_and_cancel_does_not_wait_for_it() {
    let f = Fixture::with_project(&[task("a", &[])]);
    let run = f.script(
        "setup",
        "touch \"$HOME/began\"; until [ -e \"$HOME/go\" ]; do sleep 0.05; done",
    );
    f.configure(&format!(
        "[operations.setup]\nrun = {run}\n[worktree]\nsetup = [\"setup\"]\n"
    ));
    let mut client = f.client();
    let call = client.send_call("task_claim", json!({"namespace_id": "p", "task_id": "a"}));
    wait_until("the setup runs", || f.home.join("began").exists());
    let status: Value = serde_json::from_str(&f.cli_ok(&["status", "--json"])).unwrap();
    assert_eq!(
        [&status["held"][0]["chore"], &status["held"][0]["standing"]],
        ["setup", "running"]
    );
    f.transition("a", "cancel");
    f.write(&f.home, &[("go", "")]);
    assert_eq!(client.reply(call).unwrap_err().code, "invalid_transition");
    assert_eq!(f.state("a"), "cancelled");
}

#[test]
fn a_refusal_from_the_queue_is_worded_for_the_caller_that_waited() {
    let f = Fixture::with_project(&[task("a", &[])]);
    let run = f.script("check", "test ! -e \"$HOME/red\"");
    f.configure(&format!(
        "[operations.test]\nrun = {run}\n[review]\nchecks = [\"test\"]\n"
    ));
    f.ready_for_review("a", &[("a", "")]);
    f.write(&f.home, &[("red", "")]);
    assert!(
        f.try_call("task_transition", by("", "pass", "a"))
            .unwrap_err()
            .hint
            .contains("task_create")
    );
    let said = f.cli(&["task", "pass", "a"]).stderr;
    assert!(
        said.contains("`agentflow task add --dag d TITLE`") && !said.contains("task_create"),
        "{said}"
    );
}
