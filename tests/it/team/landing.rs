//! Landing a task on its DAG's branch, including conflicts, races and rewritten branches.

use super::*;

fn pass(id: &str) -> Value {
    json!({"namespace_id": "p", "task_id": id, "transition": "pass"})
}

#[test]
fn a_conflict_goes_back_and_the_claim_starts_the_merge() {
    let f = Fixture::with_project(&[task("a", &[]), task("b", &[])]);
    f.ready_for_review("a", &[("README.md", "a\n"), ("a.txt", "a\n")]);
    f.ready_for_review("b", &[("README.md", "b\n")]);
    let tip = f.transition("a", "pass")["landing"]["commit"].clone();
    let back = f.transition("b", "pass");
    assert_eq!(
        [
            &back["state"],
            &back["landing"]["status"],
            &back["landing"]["files"][0]
        ],
        ["rework_needed", "conflict", "README.md"]
    );
    assert_eq!(tip, f.git(&["rev-parse", "feat/d"]));

    let claimed = claim(&f, "w");
    assert!(
        briefing(&claimed).contains("conflicts in README.md"),
        "{claimed}"
    );
    assert_eq!(briefing(&claim(&f, "w")), briefing(&claimed));
    f.refused("merge_conflict", "task_transition", by("w", "submit", "b"))
        .mentions(&["README.md"]);
    f.write(worktree(&claimed), &[("README.md", "a and b\n")]);
    let diff =
        f.call("task_transition", by("w", "submit", "b"))["metadata"]["review.diff"].to_string();
    assert!(
        diff.contains("+a and b") && !diff.contains("a.txt"),
        "{diff}"
    );
    f.transition("b", "pass");
    assert_eq!(f.git(&["show", "feat/d:README.md"]), "a and b");
    assert_eq!(
        f.git(&["branch", "--format=%(refname:short)"]),
        "feat/d\nmain"
    );
}

#[test]
fn of_racing_passes_exactly_one_lands() {
    let f = Fixture::with_project(&[task("a", &[]), task("b", &[])]);
    f.ready_for_review("b", &[("b.txt", "b")]);
    f.deliver("a");
    let mut reviewers: Vec<Client> = (0..6).map(|_| f.client()).collect();
    let calls: Vec<u64> = reviewers
        .iter_mut()
        .map(|it| it.send_call("task_transition", pass("b")))
        .collect();
    let landed = reviewers
        .iter_mut()
        .zip(calls)
        .filter_map(|(reviewer, call)| reviewer.reply(call).ok())
        .count();
    assert_eq!(
        (
            landed,
            f.git(&["rev-list", "--merges", "--count", "feat/d"])
                .as_str()
        ),
        (1, "1")
    );
}

#[test]
fn any_other_transition_on_work_that_has_landed_records_it_as_done() {
    for transition in ["rework", "reassign", "cancel", "submit", "start"] {
        let f = Fixture::with_project(&[task("a", &[])]);
        let commit = f.git_in(
            f.ready_for_review("a", &[("a.txt", "a")]),
            &["rev-parse", "HEAD"],
        );
        f.git(&["branch", "-f", "feat/d", &commit]);
        let refusal = f
            .try_call(
                "task_transition",
                json!({"task_id": "a", "transition": transition}),
            )
            .unwrap_err();
        assert_eq!(
            (refusal.code.as_str(), f.state("a").as_str()),
            ("invalid_transition", "done"),
            "{transition}"
        );
    }
}

#[test]
fn a_submission_without_commits_has_landed_nothing() {
    let f = Fixture::with_project(&[task("a", &[])]);
    f.start("a");
    f.submit("a");
    assert_eq!(f.transition("a", "rework")["state"], "rework_needed");
}

#[test]
fn a_branch_that_lost_landed_work_stops_everything_until_the_hint_is_followed() {
    for damage in [
        &["branch", "-D", "feat/d"][..],
        &["branch", "-f", "feat/d", "main"],
    ] {
        let f = Fixture::with_project(&[task("a", &[]), task("b", &[]), task("c", &[])]);
        f.deliver("a");
        f.commit(f.start("b"), &[("b.txt", "b")]);
        f.git(damage);
        assert!(
            !f.submit("b")["metadata"]["review.diff"]
                .as_str()
                .unwrap()
                .contains("a.txt")
        );
        f.refused("branch_rewritten", "task_claim", json!({}));
        let refusal = f.refused("branch_rewritten", "task_transition", pass("b"));
        Run::of(
            f.program("sh")
                .args(["-c", refusal.hint.split('`').nth(1).unwrap()])
                .current_dir(&f.repo),
        )
        .ok();
        f.transition("b", "pass");
        assert_eq!(f.files("feat/d"), ["README.md", "a.txt", "b.txt"]);
    }
}

#[test]
fn after_an_accepted_rewrite_only_the_reviewed_change_lands() {
    let f = Fixture::with_project(&[task("a", &[]), task("b", &["a"])]);
    let dropped = f.deliver("a")["landing"]["commit"]
        .as_str()
        .unwrap()
        .to_owned();
    f.ready_for_review("b", &[("b.txt", "b")]);
    f.git(&["branch", "-f", "feat/d", "main"]);
    f.call("dag_update", json!({"dag_id": "d", "accept_rewrite": true}));
    assert_ne!(
        f.git(&["for-each-ref", "--contains", &dropped, "refs/agentflow"]),
        ""
    );
    f.transition("b", "pass");
    assert_eq!(f.files("feat/d"), ["README.md", "b.txt"]);
}

#[test]
fn a_task_under_way_during_an_accepted_rewrite_does_not_bring_dropped_work_back() {
    let f = Fixture::with_project(&[task("a", &[]), task("b", &[])]);
    f.deliver("a");
    f.commit(f.start("b"), &[("b.txt", "b")]);
    f.git(&["branch", "-f", "feat/d", "main"]);
    f.call("dag_update", json!({"dag_id": "d", "accept_rewrite": true}));
    assert!(
        !f.submit("b")["metadata"]["review.diff"]
            .as_str()
            .unwrap()
            .contains("a.txt")
    );
    f.transition("b", "pass");
    assert_eq!(f.files("feat/d"), ["README.md", "b.txt"]);
}

#[test]
fn commits_of_the_base_that_a_task_merged_in_survive_a_rewrite_that_dropped_them() {
    let f = Fixture::with_project(&[task("a", &[]), task("b", &[])]);
    let place = f.start("b");
    let first = f.git(&["rev-parse", "main"]);
    f.commit(&f.repo, &[("later.txt", "on main")]);
    f.call("dag_sync", json!({"dag_id": "d"}));
    f.deliver("a");
    f.git(&["branch", "-f", "feat/d", &first]);
    f.call("dag_update", json!({"dag_id": "d", "accept_rewrite": true}));
    f.git_in(&place, &["merge", "-q", "main"]);
    f.commit(&place, &[("b.txt", "b")]);
    f.submit("b");
    f.transition("b", "pass");
    f.call("dag_merge", json!({"dag_id": "d"}));
    assert_eq!(f.files("main"), ["README.md", "b.txt", "later.txt"]);
}

#[test]
fn the_hint_takes_an_agents_commit_off_the_dag_branch_and_into_the_review() {
    let f = Fixture::with_project(&[task("a", &[])]);
    let place = worktree(&claim(&f, "w"));
    f.git_in(&place, &["switch", "-q", "feat/d"]);
    f.commit(&place, &[("a.txt", "a")]);
    let hint = f
        .refused("branch_mismatch", "task_transition", by("w", "submit", "a"))
        .hint;
    Run::of(
        f.program("sh")
            .args(["-c", hint.split('`').nth(1).unwrap()]),
    )
    .ok();
    assert_eq!(f.files("feat/d"), ["README.md"]);
    assert!(
        f.submit("a")["metadata"]["review.diff"]
            .as_str()
            .unwrap()
            .contains("a.txt")
    );
}

#[test]
fn a_deleted_task_branch_comes_back_from_the_last_submission() {
    let f = Fixture::with_project(&[task("a", &[])]);
    let place = f.ready_for_review("a", &[("a.txt", "a")]);
    let branch = f.git_in(&place, &["branch", "--show-current"]);
    f.transition("a", "rework");
    f.git(&["worktree", "remove", place.to_str().unwrap()]);
    f.git(&["branch", "-D", &branch]);
    f.git(&[
        "update-ref",
        &format!("refs/remotes/origin/{branch}"),
        "main",
    ]);
    assert!(
        claim(&f, "w")["warnings"]
            .to_string()
            .contains("its last submission")
    );
    assert!(place.join("a.txt").exists());
}

#[test]
fn a_worktree_in_an_ignored_folder_keeps_the_one_around_it() {
    let f = Fixture::with_project(&[task("a", &[])]);
    f.commit(&f.repo, &[(".gitignore", "nested/\n")]);
    let inner = f.start("a").join("nested/mine");
    f.git(&["worktree", "add", "-q", "--detach", inner.to_str().unwrap()]);
    f.write(&inner, &[("draft", "hours of work")]);
    assert!(
        f.transition("a", "cancel")["kept"]
            .as_str()
            .unwrap()
            .contains("another worktree")
    );
    assert!(inner.join("draft").exists());
}

#[test]
fn a_branch_that_blocks_a_planned_dags_branch_is_reported_with_a_hint() {
    let f = Fixture::with_project(&[task("a", &[])]);
    f.git(&["branch", "feat"]);
    f.refused("git", "task_claim", json!({}))
        .mentions(&["conflicts with the existing branch feat", "dag_update"]);
}

#[test]
fn work_after_the_submission_is_kept_and_the_reply_says_so() {
    let f = Fixture::with_project(&[task("a", &[])]);
    let late = f.commit(
        f.ready_for_review("a", &[("a.txt", "a")]),
        &[("late.txt", "x")],
    );
    let passed = f.call(
        "task_transition",
        json!({"task_id": "a", "transition": "pass", "metadata": {"review.commit": late}}),
    );
    assert!(
        passed["kept"].is_string()
            && passed["warnings"][0]
                .as_str()
                .unwrap()
                .contains("review.commit"),
        "{passed}"
    );
    assert_eq!(f.files("feat/d"), ["README.md", "a.txt"]);
    assert_ne!(f.git(&["branch", "--contains", &late]), "");
}

#[test]
fn a_dag_branch_prefers_origin_to_the_base_and_a_base_prefers_the_local_branch() {
    let f = Fixture::with_project(&[task("a", &[])]);
    let pushed = f.commit(&f.repo, &[("pushed.txt", "x")]);
    f.git(&["update-ref", "refs/remotes/origin/feat/d", &pushed]);
    f.git(&["update-ref", "refs/remotes/origin/main", &pushed]);
    let local = f.commit(&f.repo, &[("local.txt", "x")]);
    assert_eq!(f.git_in(f.start("a"), &["rev-parse", "HEAD"]), pushed);
    f.call(
        "dag_create",
        json!({"dag_id": "e", "title": "E", "branch": "feat/e"}),
    );
    f.call(
        "task_create_batch",
        json!({"dag_id": "e", "tasks": [task("b", &[])]}),
    );
    assert_eq!(f.git_in(f.start("b"), &["rev-parse", "HEAD"]), local);
}
