//! Merging a DAG into its base branch, and syncing the base into a DAG.

use super::*;

fn dag() -> Value {
    json!({"dag_id": "d"})
}

#[test]
fn only_a_finished_dag_merges_and_then_it_is_closed() {
    let f = Fixture::with_project(&[]);
    f.refused("invalid_transition", "dag_merge", dag());
    f.call(
        "task_create_batch",
        json!({"dag_id": "d", "tasks": [task("a", &[]), task("b", &[])]}),
    );
    f.deliver("a");
    f.refused("invalid_transition", "dag_merge", dag())
        .mentions(&["b (assigned)"]);
    f.transition("b", "cancel");
    let merged = f.call("dag_merge", dag());
    assert_eq!(merged, json!({"commit": f.git(&["rev-parse", "main"])}));
    assert!(f.repo.join("a.txt").exists());
    f.commit(&f.repo, &[("later.txt", "x")]);
    assert_eq!(f.call("dag_merge", dag()), merged);
    assert_eq!(f.call("dag_get", dag())["merged_commit"], merged["commit"]);
    assert_eq!(
        f.git(&["for-each-ref", "--format=%(refname)"]),
        "refs/heads/feat/d\nrefs/heads/main"
    );
    f.refused(
        "invalid_transition",
        "task_create",
        json!({"dag_id": "d", "task_id": "c", "title": "C"}),
    );
    f.refused("invalid_transition", "dag_sync", dag());
}

#[test]
fn a_squash_whose_record_was_lost_is_recognised() {
    let f = Fixture::with_project(&[task("a", &[]), task("b", &["a"])]);
    f.deliver("a");
    f.deliver("b");
    let squash = f.call("dag_merge", json!({"dag_id": "d", "strategy": "squash"}));
    assert_eq!(
        f.git(&["log", "--format=%s", "main"]),
        "Feature\nChange README.md"
    );
    f.sql()
        .execute("UPDATE dags SET merged_commit = NULL", [])
        .unwrap();
    let later = f.commit(&f.repo, &[("a.txt", "edited since")]);
    assert_eq!(
        f.call("dag_merge", json!({"dag_id": "d", "strategy": "squash"})),
        squash
    );
    assert_eq!(f.git(&["rev-parse", "main"]), later);
}

#[test]
fn a_merge_overwrites_nothing_in_the_users_checkout() {
    let f = Fixture::with_project(&[task("a", &[])]);
    f.deliver("a");
    f.write(&f.repo, &[("a.txt", "mine")]);
    f.refused("worktree_dirty", "dag_merge", dag())
        .mentions(&["a.txt"]);
    assert_eq!(
        std::fs::read_to_string(f.repo.join("a.txt")).unwrap(),
        "mine"
    );
}

#[test]
fn a_clean_sync_moves_only_the_dags_branch() {
    let f = Fixture::with_project(&[task("a", &[])]);
    f.deliver("a");
    let main = f.commit(&f.repo, &[("news.txt", "x")]);
    let synced = f.call("dag_sync", dag());
    assert_eq!(synced, json!({"commit": f.git(&["rev-parse", "feat/d"])}));
    assert_eq!(f.call("dag_sync", dag()), synced);
    assert_eq!(
        (f.files("feat/d").len(), f.git(&["rev-parse", "main"])),
        (3, main)
    );
}

#[test]
fn a_conflicting_sync_makes_one_task_whose_diff_is_the_resolution() {
    let f =
        Fixture::with_project(&[json!({"task_id": "a", "title": "A", "assigned_worker": "dev2"})]);
    f.ready_for_review("a", &[("README.md", "dag\n"), ("ours.txt", "x\n")]);
    f.transition("a", "pass");
    f.commit(&f.repo, &[("README.md", "main\n"), ("theirs.txt", "x\n")]);
    let refs = f.git(&["for-each-ref"]);
    let refusal = f.try_call("dag_merge", dag()).unwrap_err();
    assert_eq!(
        (refusal.code.as_str(), f.git(&["for-each-ref"])),
        ("merge_conflict", refs)
    );
    refusal.mentions(&["README.md", "dag_sync"]);
    assert_eq!(
        f.call("project_blockers", json!({}))["needs"][0]["command"],
        "agentflow dag sync d"
    );
    let id = f.call("dag_sync", dag())["task_id"]
        .as_str()
        .unwrap()
        .to_owned();
    assert_eq!(f.call("dag_sync", dag())["task_id"], id);

    let claimed = f.call("task_claim", json!({"agent_id": "w", "worker_id": "dev2"}));
    f.write(worktree(&claimed), &[("README.md", "both\n")]);
    let diff =
        f.call("task_transition", by("w", "submit", &id))["metadata"]["review.diff"].to_string();
    assert!(
        diff.contains("+both") && !diff.contains("ours.txt") && !diff.contains("theirs.txt"),
        "{diff}"
    );
    f.transition(&id, "pass");
    f.call("dag_merge", dag());
    assert_eq!(
        (
            f.git(&["show", "main:README.md"]).as_str(),
            f.files("main").len()
        ),
        ("both", 3)
    );
}
