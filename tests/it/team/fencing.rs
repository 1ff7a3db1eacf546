//! Only a task's current owner or reviewer may act on it. Claims of inactive agents go stale.

use super::*;

#[test]
fn an_agent_that_lost_its_task_can_do_nothing_to_it() {
    let f = Fixture::with_project(&[task("a", &[])]);
    claim(&f, "old");
    f.refused(
        "superseded",
        "task_transition",
        by("stranger", "submit", "a"),
    );
    f.transition("a", "reassign");
    f.refused("superseded", "task_transition", by("old", "submit", "a"));
    f.write(worktree(&claim(&f, "new")), &[("a.txt", "a")]);
    for transition in ["submit", "reassign", "cancel"] {
        f.refused("superseded", "task_transition", by("old", transition, "a"));
    }
    f.call("task_transition", by("new", "submit", "a"));
    f.refused(
        "invalid_transition",
        "task_transition",
        by("new", "submit", "a"),
    );
}

#[test]
fn an_agent_never_reviews_its_own_work() {
    let f = Fixture::with_project(&[task("a", &[])]);
    claim(&f, "w");
    f.call("task_transition", by("w", "submit", "a"));
    assert_eq!(claim_review(&f, "w")["task"], Value::Null);
    f.refused(
        "wrong_role",
        "task_claim",
        json!({"agent_id": "w", "role": "reviewer", "task_id": "a"}),
    );
    f.refused("wrong_role", "task_transition", by("w", "pass", "a"));
    assert_eq!(
        f.call("task_transition", by("unclaimed", "pass", "a"))["state"],
        "done"
    );
}

#[test]
fn a_review_belongs_to_whoever_claimed_it() {
    let f = Fixture::with_project(&[task("a", &[])]);
    f.ready_for_review("a", &[("a.txt", "a")]);
    claim_review(&f, "r");
    assert_eq!(claim_review(&f, "r")["resumed"], true);
    assert_eq!(claim_review(&f, "other")["reason"], "wait");
    for transition in ["pass", "rework"] {
        f.refused(
            "superseded",
            "task_transition",
            by("other", transition, "a"),
        );
    }
    assert_eq!(
        f.call("task_transition", by("r", "pass", "a"))["state"],
        "done"
    );
}

#[test]
fn a_reviewer_cannot_pass_a_commit_it_was_not_shown() {
    let f = Fixture::with_project(&[task("a", &[])]);
    let first = f.git_in(
        f.ready_for_review("a", &[("a.txt", "one")]),
        &["rev-parse", "HEAD"],
    );
    claim_review(&f, "slow");
    f.transition("a", "rework");
    f.write(worktree(&claim(&f, "w")), &[("a.txt", "two")]);
    let second =
        f.call("task_transition", by("w", "submit", "a"))["metadata"]["review.commit"].clone();
    f.refused("superseded", "task_transition", by("slow", "pass", "a"));
    for transition in ["pass", "rework"] {
        f.refused(
            "superseded",
            "task_transition",
            json!({"task_id": "a", "transition": transition, "commit": first}),
        );
    }
    let short = &second.as_str().unwrap()[..10];
    f.refused(
        "invalid_argument",
        "task_transition",
        json!({"task_id": "a", "transition": "pass", "commit": short[..2]}),
    );
    assert_eq!(
        f.call(
            "task_transition",
            json!({"task_id": "a", "transition": "pass", "commit": short})
        )["state"],
        "done"
    );
}

fn stale(f: &Fixture) -> String {
    let mut ids = tasks_in_inbox(&f.call("project_blockers", json!({})), "stale");
    ids.sort();
    ids.join(" ")
}

/// Changes the database as if every agent's last call had been long ago.
fn age_every_call(f: &Fixture) {
    let long_ago = "UPDATE tasks SET work = json_replace(work, '$.holder.seen_at', ?1, '$.review_claim.seen_at', ?1)";
    f.sql().execute(long_ago, ["2020-01-01T00:00:00Z"]).unwrap();
}

#[test]
fn a_task_is_stale_without_a_call_and_without_a_commit() {
    let f = Fixture::with_project(&[
        task("calls", &[]),
        task("commits", &[]),
        task("silent", &[]),
    ]);
    let claims = ["w1", "w2", "w3"].map(|agent| claim(&f, agent));
    assert_eq!(stale(&f), "");
    age_every_call(&f);
    assert_eq!(
        (stale(&f).as_str(), &claim(&f, "idle")["reason"]),
        ("calls commits silent", &json!("needs_person"))
    );
    f.call(
        "task_worker_sync",
        json!({"task_id": "calls", "worker_agent_id": "w1", "event": "running"}),
    );
    f.commit(worktree(&claims[1]), &[("x.txt", "x")]);
    assert_eq!(stale(&f), "silent");
    f.call(
        "task_worker_sync",
        json!({"task_id": "calls", "worker_agent_id": "w1", "event": "lost"}),
    );
    assert_eq!(stale(&f), "calls silent");
    claim(&f, "w1");
    f.transition("silent", "reassign");
    assert_eq!(stale(&f), "");
}

#[test]
fn an_inactive_reviewers_claim_expires() {
    let f = Fixture::with_project(&[task("a", &[])]);
    f.ready_for_review("a", &[("a.txt", "a")]);
    claim_review(&f, "silent");
    age_every_call(&f);
    assert_eq!(claim_review(&f, "next")["task"]["id"], "a");
    f.refused("superseded", "task_transition", by("silent", "pass", "a"));
}
