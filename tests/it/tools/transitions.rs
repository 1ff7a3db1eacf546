//! `task_transition`: who may make each transition, and what it requires.

use crate::support::*;

fn submit(more: Value) -> Value {
    let mut args = json!({"task_id": "a", "transition": "submit"});
    args.as_object_mut()
        .unwrap()
        .extend(more.as_object().unwrap().clone());
    args
}

#[test]
fn each_transition_belongs_to_one_role() {
    let f = Fixture::with_project(&[task("a", &[])]);
    let start =
        |more: (&str, Value)| json!({"task_id": "a", "transition": "start", more.0: more.1});
    f.refused(
        "wrong_role",
        "task_transition",
        start(("actor_role", json!("worker"))),
    );
    f.refused(
        "wrong_role",
        "task_transition",
        start(("metadata", json!({"actor_role": "owner"}))),
    );
    let started = f.call(
        "task_transition",
        start(("metadata", json!({"actor_role": "Leader", "actor": "lee"}))),
    );
    assert_eq!(started["metadata"]["actor_role"], "leader");
    assert_eq!(
        f.call("task_history", json!({"task_id": "a"}))["history"][1]["actor"],
        "lee"
    );
}

#[test]
fn a_server_with_a_role_allows_only_that_roles_transitions() {
    let f = Fixture::with_project(&[task("a", &[])]);
    let mut worker = Client::start(f.command(&["stdio", "--role", "worker"]));
    assert_eq!(
        worker
            .try_call("task_claim", json!({"role": "reviewer"}))
            .unwrap_err()
            .code,
        "wrong_role"
    );
    worker.call("task_claim", json!({}));
    worker.call("task_transition", submit(json!({"diary": "nothing to do"})));
    for transition in ["pass", "cancel"] {
        let args = json!({"task_id": "a", "transition": transition});
        assert_eq!(
            worker.try_call("task_transition", args).unwrap_err().code,
            "wrong_role"
        );
    }
    let mut reviewer = Client::start(f.command(&["stdio", "--role", "reviewer"]));
    assert_eq!(
        reviewer.call("task_claim", json!({}))["task"]["state"],
        "review_pending"
    );
}

#[test]
fn submit_needs_a_diary_a_clean_worktree_and_the_tasks_branch() {
    let f = Fixture::with_project(&[task("a", &[])]);
    let worktree = f.start("a");
    f.write(&worktree, &[("a.txt", "a")]);
    f.refused(
        "diary_missing",
        "task_transition",
        submit(json!({"commit_message": "Add a"})),
    );
    f.refused(
        "worktree_dirty",
        "task_transition",
        submit(json!({"diary": "d"})),
    )
    .mentions(&["a.txt", "commit_message"]);
    f.git_in(&worktree, &["switch", "-q", "--detach"]);
    let stray = f.commit(&worktree, &[("a.txt", "a")]);
    assert_eq!(
        f.call("worktree_get", json!({"task_id": "a"}))["status"],
        "branch_mismatch"
    );
    let refusal = f.refused(
        "branch_mismatch",
        "task_transition",
        submit(json!({"diary": "d"})),
    );
    let fix = refusal.hint.split('`').nth(1).unwrap();
    Run::of(f.program("sh").args(["-c", fix])).ok();
    assert_eq!(
        f.call("task_transition", submit(json!({"diary": "d"})))["metadata"]["review.commit"],
        stray
    );
}

#[test]
fn an_old_diary_entry_about_the_task_is_enough() {
    let f = Fixture::with_project(&[task("a", &[])]);
    f.start("a");
    f.call(
        "worker_diary_write",
        json!({"worker_id": "dev", "date": "2024-02-29", "task_id": "a", "content": "began"}),
    );
    assert_eq!(
        f.call("task_transition", submit(json!({})))["metadata"]["review.diff"],
        ""
    );
    let tip = f.git(&["rev-parse", "feat/d"]);
    assert_eq!(
        f.transition("a", "pass")["landing"],
        json!({"status": "landed", "commit": tip})
    );
}

#[test]
fn a_second_submission_replaces_the_diff_even_with_nothing() {
    let f = Fixture::with_project(&[task("a", &[])]);
    let worktree = f.ready_for_review("a", &[("a.txt", "a")]);
    assert_eq!(
        f.transition("a", "rework")["metadata"].get("review.diff"),
        None
    );
    f.call("task_claim", json!({"agent_id": "w"}));
    std::fs::remove_file(worktree.join("a.txt")).unwrap();
    let again = f.call(
        "task_transition",
        submit(json!({"agent_id": "w", "commit_message": "Undo"})),
    );
    assert_eq!(again["metadata"]["review.diff"], "");
}

#[test]
fn reassign_can_hand_the_task_to_another_worker() {
    let f = Fixture::with_project(&[task("a", &[])]);
    f.refused(
        "invalid_transition",
        "task_transition",
        json!({"task_id": "a", "transition": "reassign"}),
    )
    .mentions(&["start"]);
    f.start("a");
    let args =
        json!({"task_id": "a", "transition": "reassign", "metadata": {"assigned_worker": "dev2"}});
    assert_eq!(f.call("task_transition", args)["assigned_worker"], "dev2");
}

#[test]
fn cancel_removes_an_untouched_worktree_and_keeps_any_work() {
    let f = Fixture::with_project(&[
        task("idle", &[]),
        task("committed", &[]),
        task("dirty", &[]),
    ]);
    let idle = f.start("idle");
    let commit = f.commit(f.start("committed"), &[("c.txt", "c")]);
    let dirty = f.start("dirty");
    f.write(&dirty, &[("d.txt", "d")]);
    assert_eq!(f.transition("idle", "cancel").get("kept"), None);
    assert!(!idle.exists());
    for id in ["committed", "dirty"] {
        assert!(
            f.transition(id, "cancel")["kept"]
                .as_str()
                .unwrap()
                .contains(id)
        );
    }
    assert!(dirty.join("d.txt").exists());
    assert_ne!(f.git(&["branch", "--contains", &commit]), "");
}

#[test]
fn a_task_can_be_cancelled_when_its_repository_is_gone() {
    let f = Fixture::with_project(&[task("a", &[])]);
    f.ready_for_review("a", &[("a.txt", "a")]);
    std::fs::rename(&f.repo, f.dir.join("moved")).unwrap();
    f.refused(
        "git",
        "task_transition",
        json!({"task_id": "a", "transition": "pass"}),
    )
    .mentions(&["relocate"]);
    assert_eq!(f.transition("a", "cancel")["state"], "cancelled");
}
