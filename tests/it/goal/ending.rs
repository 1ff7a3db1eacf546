//! Operations on a whole DAG: its diff, merging it, closing it, and the base that it starts from.

use super::*;

fn diff(f: &Fixture) -> Value {
    f.call("dag_diff", json!({"dag_id": "d"}))
}

fn merge(f: &Fixture) -> Value {
    f.call("dag_merge", json!({"dag_id": "d"}))
}

fn commit_on_the_branch(f: &Fixture, name: &str) -> String {
    f.git(&["switch", "-q", "feat/d"]);
    let commit = f.commit(&f.repo, &[(name, "by hand\n")]);
    f.git(&["switch", "-q", "main"]);
    commit
}

fn squash_by_hand(f: &Fixture) {
    f.git(&["merge", "-q", "--squash", "feat/d"]);
    f.git(&["commit", "-qm", "Feature (#1)"]);
}

#[test]
fn only_commits_that_did_not_come_from_a_landing_are_unreviewed() {
    for strategy in ["merge", "squash"] {
        let f = Fixture::with_project(&[task("a", &[]), task("b", &[]), task("c", &[])]);
        f.configure(&format!("[review]\nstrategy = \"{strategy}\"\n"));
        f.commit(f.start("b"), &[("b1.txt", "1\n")]);
        f.deliver("a");
        let slipped = commit_on_the_branch(&f, "slipped.txt");
        f.submit("b");
        f.transition("b", "pass");
        f.commit(&f.repo, &[("mine.txt", "on main\n")]);
        f.call("dag_sync", json!({"dag_id": "d"}));
        f.deliver("c");

        let before = diff(&f);
        assert_eq!(
            column(&before["unreviewed"], "id"),
            [&slipped],
            "{strategy}"
        );
        assert_eq!(
            column(&before["files"], "path"),
            ["a.txt", "b1.txt", "c.txt", "slipped.txt"]
        );
        assert!(
            merge(&f)["warnings"][0]
                .as_str()
                .unwrap()
                .contains(&slipped[..10])
        );
        f.commit(&f.repo, &[("later.txt", "on main\n")]);
        assert_eq!(diff(&f), before, "after the merge, what went in");
    }
}

#[test]
fn the_pages_of_a_diff_join_up_and_a_moved_branch_voids_cursor_and_commit() {
    let f = Fixture::with_project(&[task("a", &[])]);
    f.ready_for_review(
        "a",
        &[
            ("big.txt", &"a line of 数据\n".repeat(5_000)),
            ("small.txt", "s\n"),
        ],
    );
    f.transition("a", "pass");
    let first = diff(&f);
    let mut text = String::new();
    let mut page = first.clone();
    loop {
        text += page["diff"].as_str().unwrap();
        let Some(cursor) = page["next_cursor"].as_str() else {
            break;
        };
        page = f.call("dag_diff", json!({"dag_id": "d", "cursor": cursor}));
    }
    assert_eq!(text.trim_end(), f.git(&["diff", "main", "feat/d"]));
    assert_eq!(
        column(
            &f.call("dag_diff", json!({"dag_id": "d", "path": "small.txt"}))["files"],
            "path"
        ),
        ["small.txt"]
    );

    let tip = commit_on_the_branch(&f, "slipped.txt");
    f.refused(
        "superseded",
        "dag_diff",
        json!({"dag_id": "d", "cursor": first["next_cursor"]}),
    );
    f.refused(
        "superseded",
        "dag_merge",
        json!({"dag_id": "d", "commit": first["commit"]}),
    );
    assert_eq!(
        f.call("dag_merge", json!({"dag_id": "d", "commit": tip[..8]}))["commit"],
        tip
    );
}

#[test]
fn a_dag_that_the_base_already_contains_is_closed_with_no_commit() {
    let elsewhere: [fn(&Fixture); 3] = [
        squash_by_hand,
        |f| drop(f.git(&["merge", "-q", "--no-ff", "-m", "Merge #1", "feat/d"])),
        |f| drop(f.git(&["cherry-pick", "main..feat/d"])),
    ];
    for merge_elsewhere in elsewhere {
        let f = Fixture::with_project(&[task("a", &[]), task("b", &[])]);
        f.deliver("a");
        f.deliver("b");
        f.commit(&f.repo, &[("before.txt", "on main\n")]);
        merge_elsewhere(&f);
        f.git(&["branch", "-qD", "feat/d"]);
        let tip = f.commit(&f.repo, &[("a.txt", "the same line, edited since\n")]);
        assert_eq!(
            [
                merge(&f)["commit"].as_str().unwrap(),
                &f.git(&["rev-parse", "main"])
            ],
            [&tip; 2]
        );
        assert_eq!(column(&diff(&f)["files"], "path"), ["a.txt", "b.txt"]);
    }
}

#[test]
fn a_base_that_has_only_a_part_or_has_reverted_it_gets_a_real_merge() {
    let spoil: [fn(&Fixture); 2] = [
        |f| drop(f.git(&["cherry-pick", "feat/d~1"])),
        |f| {
            squash_by_hand(f);
            f.git(&["revert", "--no-edit", "HEAD"]);
        },
    ];
    for spoil in spoil {
        let f = Fixture::with_project(&[task("a", &[]), task("b", &[])]);
        f.deliver("a");
        f.deliver("b");
        f.commit(&f.repo, &[("before.txt", "on main\n")]);
        spoil(&f);
        merge(&f);
        assert_eq!(
            f.files("main"),
            ["README.md", "a.txt", "b.txt", "before.txt"]
        );
    }
}

#[test]
fn what_only_the_fetched_remote_has_is_not_merged_a_second_time() {
    let f = Fixture::with_project(&[task("a", &[])]);
    f.deliver("a");
    f.git(&["switch", "-q", "--detach"]);
    squash_by_hand(&f);
    f.git(&["update-ref", "refs/remotes/origin/main", "HEAD"]);
    f.git(&["switch", "-q", "main"]);
    assert!(
        f.refused("invalid_transition", "dag_merge", json!({"dag_id": "d"}))
            .hint
            .contains("dag_close")
    );
}

#[test]
fn closing_frees_the_worktrees_and_loses_nothing() {
    let f = Fixture::with_project(&["a", "b", "c", "e"].map(|id| task(id, &[])));
    f.deliver("a");
    let submitted = f.ready_for_review("b", &[("b.txt", "b\n")]);
    let dirty = f.start("c");
    f.write(&dirty, &[("draft.txt", "draft\n")]);
    let unlanded = f.git_in(&submitted, &["rev-parse", "HEAD"]);
    let tips = f.git(&["rev-parse", "main", "feat/d"]);

    let closed = f.call("dag_close", json!({"dag_id": "d", "reason": "given up"}));
    assert_eq!(closed["cancelled"], json!(["b", "c", "e"]));
    assert_eq!(
        [submitted.exists(), dirty.join("draft.txt").exists()],
        [false, true]
    );
    assert_ne!(f.git(&["branch", "--contains", &unlanded]), "");
    assert_eq!(f.git(&["rev-parse", "main", "feat/d"]), tips);
    assert_eq!(f.call("project_blockers", json!({}))["needs"], json!([]));
    assert!(
        f.cli_ok(&["log"])
            .lines()
            .last()
            .unwrap()
            .contains("given up")
    );

    assert_eq!(
        f.call("dag_close", json!({"dag_id": "d"}))["cancelled"],
        json!([])
    );
    f.refused("invalid_transition", "dag_merge", json!({"dag_id": "d"}));
    f.refused(
        "invalid_transition",
        "dag_plan",
        json!({"dag_id": "d", "plan": PLAN}),
    );
    f.git(&["branch", "-qD", "feat/d"]);
    f.git(&["gc", "-q", "--prune=now"]);
    assert_eq!(column(&diff(&f)["files"], "path"), ["a.txt"]);
}

#[test]
fn a_held_dag_cannot_be_closed() {
    let f = Fixture::with_project(&[task("a", &[])]);
    let nodes = json!([{"node_id": "ok", "type": "approval", "required_role": "owner"}]);
    f.call(
        "workflow_save",
        json!({"workflow": {"workflow_id": "w", "nodes": nodes, "edges": []}}),
    );
    f.deliver("a");
    f.call("workflow_start", json!({"workflow_id": "w", "dag_id": "d"}));
    f.refused("held_by_workflow", "dag_close", json!({"dag_id": "d"}));
}

#[test]
fn a_new_dag_warns_of_an_old_base() {
    let f = bare_project();
    let warnings = |id: &str| {
        let made = f.call(
            "dag_create",
            json!({"dag_id": id, "title": "T", "branch": format!("feat/{id}")}),
        );
        made["warnings"]
            .as_array()
            .map(|all| all.iter().map(Value::to_string).collect::<String>())
            .unwrap_or_default()
    };
    f.git(&["branch", "feat/same"]);
    f.git(&["branch", "feat/old"]);
    assert_eq!(warnings("same"), "");
    let newer = f.commit(&f.repo, &[("new.txt", "new\n")]);
    assert!(warnings("old").contains("feat/old already exists and is behind main"));

    f.git(&["update-ref", "refs/remotes/origin/main", &newer]);
    f.git(&["reset", "-q", "--hard", "HEAD~"]);
    assert!(warnings("behind").contains("behind origin/main"));
    f.git(&["update-ref", "refs/remotes/origin/trunk", &newer]);
    f.git(&[
        "symbolic-ref",
        "refs/remotes/origin/HEAD",
        "refs/remotes/origin/trunk",
    ]);
    assert!(warnings("moved").contains("default branch of origin is trunk"));
}

#[test]
fn a_person_who_rewrote_the_branch_is_given_the_command_that_accepts_it() {
    let f = Fixture::with_project(&[task("a", &[])]);
    f.deliver("a");
    let rewritten = f.git(&[
        "commit-tree",
        "feat/d^{tree}",
        "-p",
        "main",
        "-m",
        "Reworded",
    ]);
    f.git(&["branch", "-f", "feat/d", &rewritten]);
    let refused = f.cli(&["dag", "merge"]);
    assert!(
        refused.code == 1
            && refused
                .stderr
                .contains("`agentflow dag sync d --accept-rewrite`"),
        "{refused:?}"
    );
    f.cli_ok(&["dag", "sync", "d", "--accept-rewrite"]);
    f.cli_ok(&["dag", "merge"]);
    assert_eq!(
        f.git(&["show", "main:a.txt"]),
        f.git(&["show", &format!("{rewritten}:a.txt")])
    );
}
