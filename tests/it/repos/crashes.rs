//! Kills the server at every step of a call, repeats the call, and expects its work done exactly
//! once.
//!
//! Every effect of a landing is either a git command or the database write. A wrapper for `git`
//! kills the server just before or after the nth command, and a trigger makes the write fail. The
//! product therefore needs no special switches for these tests.

use super::*;

/// Returns a server that is killed at the given crash point. The start and the end of each git
/// command are one point each.
fn server_killed_at(f: &Fixture, point: usize) -> std::process::Command {
    let real = which::which("git").unwrap();
    let counter = f.dir.join("moments");
    fs::write(&counter, "0").unwrap();
    let script = format!(
        "moment() {{ n=$(($(cat '{counter}') + 1)); echo $n > '{counter}'; test $n != {point} || {{ kill -9 $PPID; exit 1; }}; }}\n\
         moment; '{real}' \"$@\"; status=$?; moment; exit $status",
        counter = counter.display(),
        real = real.display(),
    );
    executable(&f.dir.join("bin/git"), &script);
    let mut command = f.command(&["call"]);
    command.env(
        "PATH",
        format!(
            "{}:{}",
            f.dir.join("bin").display(),
            std::env::var("PATH").unwrap()
        ),
    );
    command
}

/// For each crash point of the call: prepares a fixture, kills the call at that point, and passes
/// the fixture to `check`.
fn at_every_crash_point(
    prepare: impl Fn() -> Fixture,
    tool: &str,
    arguments: Value,
    check: impl Fn(&Fixture),
) {
    let f = prepare();
    // With this hook in place, refs are also written by running git, so the wrapper sees those
    // writes.
    executable(&f.repo.join(".git/hooks/reference-transaction"), "exit 0");
    f.restart();
    let saved = tempfile::tempdir().unwrap();
    let copy = |from: &Path, to: &Path| {
        Run::of(f.program("cp").arg("-a").arg(from.join(".")).arg(to)).ok()
    };
    copy(&f.dir, saved.path());
    for point in 1.. {
        let run = Run::of(server_killed_at(&f, point).args([tool, &arguments.to_string()]));
        if run.code != -1 {
            assert!(run.code == 0 && point > 6, "{run:?} after {point} moments");
            return;
        }
        eprintln!("killed at moment {point}");
        check(&f);
        f.restart();
        fs::remove_dir_all(&f.dir).unwrap();
        fs::create_dir(&f.dir).unwrap();
        copy(saved.path(), &f.dir);
    }
}

/// Creates a project where `b` is in review and needs a merge commit, because `a` has landed.
fn b_in_review() -> Fixture {
    let f = Fixture::with_project(&two_tasks());
    f.ready_for_review("b", &[("b.txt", "b")]);
    f.deliver("a");
    f
}

fn merges(f: &Fixture) -> String {
    f.git(&["rev-list", "--count", "--merges", "feat/d"])
}

fn assert_landed_once(f: &Fixture) {
    let history = f.call("task_history", json!({"task_id": "b"}));
    assert_eq!(
        column(&history["history"], "transition"),
        ["start", "start", "submit", "pass"]
    );
    assert_eq!(
        (merges(f).as_str(), f.files("feat/d").join(" ").as_str()),
        ("1", "README.md a.txt b.txt")
    );
    assert_eq!(
        f.git(&["for-each-ref", "--format=%(objectname)", "refs/agentflow"]),
        f.git(&["rev-parse", "feat/d"])
    );
    f.cli_ok(&["gc"]);
    assert_eq!(f.git(&["worktree", "list"]).lines().count(), 1);
    assert_eq!(
        f.git(&["branch", "--format=%(refname:short)"]),
        "feat/d\nmain"
    );
}

fn repeat_pass(f: &Fixture) {
    if f.state("b") != "done" {
        assert_eq!(
            f.transition("b", "pass")["landing"]["commit"],
            f.git(&["rev-parse", "feat/d"])
        );
    }
    assert_landed_once(f);
}

#[test]
fn a_pass_killed_at_any_moment_lands_exactly_once() {
    at_every_crash_point(
        b_in_review,
        "task_transition",
        step("b", "pass"),
        repeat_pass,
    );
}

#[test]
fn a_checkout_of_the_dag_branch_follows_a_pass_killed_at_any_moment() {
    let checked_out = || {
        let f = b_in_review();
        f.git(&["switch", "-q", "feat/d"]);
        f
    };
    at_every_crash_point(checked_out, "task_transition", step("b", "pass"), |f| {
        repeat_pass(f);
        assert_eq!(
            f.git(&["status", "--porcelain", "--untracked-files=no"]),
            ""
        );
    });
}

#[test]
fn a_cancel_after_a_killed_pass_agrees_with_the_branch() {
    at_every_crash_point(
        b_in_review,
        "task_transition",
        step("b", "pass"),
        |f| match f.try_call("task_transition", step("b", "cancel")) {
            Ok(_) => assert_eq!(
                (f.state("b").as_str(), merges(f).as_str()),
                ("cancelled", "0")
            ),
            Err(refusal) => {
                assert_eq!(refusal.code, "invalid_transition");
                assert_landed_once(f);
            }
        },
    );
}

#[test]
fn a_landing_that_was_not_recorded_is_found_by_every_other_transition() {
    for transition in ["pass", "rework", "reassign", "cancel"] {
        let f = b_in_review();
        f.sql()
            .execute_batch("CREATE TRIGGER stop BEFORE INSERT ON journal BEGIN SELECT RAISE(ABORT, 'stop'); END")
            .unwrap();
        f.try_call("task_transition", step("b", "pass"))
            .unwrap_err();
        f.sql().execute_batch("DROP TRIGGER stop").unwrap();
        assert_eq!(
            (f.state("b").as_str(), merges(&f).as_str()),
            ("review_pending", "1")
        );
        let refusal = f
            .try_call("task_transition", step("b", transition))
            .err()
            .map(|refusal| refusal.code);
        assert_eq!(
            refusal.as_deref(),
            (transition != "pass").then_some("invalid_transition")
        );
        assert_landed_once(&f);
    }
}

#[test]
fn a_squash_killed_at_any_moment_lands_exactly_once() {
    let finished = || {
        let f = b_in_review();
        f.transition("b", "pass");
        f
    };
    let squash = json!({"namespace_id": "p", "dag_id": "d", "strategy": "squash"});
    at_every_crash_point(finished, "dag_merge", squash.clone(), |f| {
        assert_eq!(
            f.call("dag_merge", squash.clone())["commit"],
            f.git(&["rev-parse", "main"])
        );
        assert_eq!(
            (
                f.git(&["rev-list", "--count", "main"]),
                read(f.repo.join("b.txt"))
            ),
            ("2".into(), "b".into())
        );
    });
}

#[test]
fn a_start_killed_at_any_moment_gives_a_whole_worktree_when_repeated() {
    at_every_crash_point(
        || Fixture::with_project(&two_tasks()),
        "task_transition",
        step("a", "start"),
        |f| {
            f.deliver("a");
            assert_eq!(f.files("feat/d"), ["README.md", "a.txt"]);
            assert_eq!(f.git(&["worktree", "list"]).lines().count(), 1);
        },
    );
}

#[test]
fn killing_git_during_a_claims_merge_leaves_no_partial_merge() {
    let f = Fixture::with_project(&two_tasks());
    f.ready_for_review("b", &[("README.md", "from b\n")]);
    f.ready_for_review(
        "a",
        &[
            (".gitattributes", "z filter=fatal\n"),
            ("README.md", "from a\n"),
            ("z", "z"),
        ],
    );
    ["a", "b"]
        .iter()
        .for_each(|id| drop(f.transition(id, "pass")));
    f.git(&[
        "config",
        "filter.fatal.smudge",
        "test -e ~/killed && exec cat; touch ~/killed; kill -9 $PPID",
    ]);
    let claim = json!({"agent_id": "w", "task_id": "b"});
    f.try_call("task_claim", claim.clone()).ok();
    assert!(f.home.join("killed").exists());
    let claimed = f.call("task_claim", claim);
    let status = f.git_in(
        claimed["worktree_path"].as_str().unwrap(),
        &["status", "--porcelain"],
    );
    assert_eq!(status, "A  .gitattributes\nUU README.md\nA  z");
}
