//! A branch that fails the checks by itself is recorded by whichever call finds it.

use super::*;

/// A project whose check prints many passing lines, and fails while `$HOME/broken` exists. The task
/// `a` is in review.
fn project() -> Fixture {
    let f = Fixture::with_project(&[task("a", &[]), task("b", &[])]);
    let check = "for i in $(seq 60); do echo \"test $i ... ok\"; done
        [ ! -e \"$HOME/broken\" ] || { echo 'test sum ... FAILED'; seq 100; exit 1; }";
    f.configure(&format!(
        "{}[review]\nchecks = [\"test\"]\n",
        operation(&f, "test", check)
    ));
    f.ready_for_review("a", &[("a.txt", "a")]);
    f
}

fn break_checks(f: &Fixture) {
    f.write(&f.home, &[("broken", "")]);
}

fn fix_checks(f: &Fixture) {
    std::fs::remove_file(f.home.join("broken")).unwrap();
}

fn red_item(f: &Fixture) -> Option<Value> {
    let blockers = f.call("project_blockers", json!({}));
    let mut items = blockers["needs"].as_array().unwrap().iter();
    items.find(|item| item["kind"] == "red").cloned()
}

/// Returns the journal's actions about the branch going red or green.
fn changes_of_colour(f: &Fixture) -> Vec<String> {
    let mut actions = f.journal_actions();
    actions.retain(|action| action.starts_with("went"));
    actions
}

fn red_project() -> Fixture {
    let f = project();
    break_checks(&f);
    assert_eq!(f.cli(&["check", "feat/d"]).code, 1);
    f
}

#[test]
fn every_call_that_finds_a_red_branch_records_it() {
    let finders: [fn(&Fixture); 4] = [
        |f| assert!(f.try_call("task_transition", by("r", "pass", "a")).is_err()),
        |f| assert_eq!(f.cli(&["check", "feat/d"]).code, 1),
        |f| {
            f.write(worktree(&claim(f, "w")), &[("b.txt", "b")]);
            assert!(
                f.try_call("task_transition", by("w", "submit", "b"))
                    .is_err()
            );
        },
        |f| {
            f.commit(&f.repo, &[("news.txt", "news")]);
            f.call("dag_sync", json!({"dag_id": "d"}));
        },
    ];
    for find in finders {
        let f = project();
        break_checks(&f);
        find(&f);
        let detail = red_item(&f).expect("the branch is red")["detail"].to_string();
        assert!(
            detail.contains("test sum ... FAILED") && !detail.contains("... ok"),
            "{detail}"
        );
        assert_eq!(changes_of_colour(&f), ["went red"]);
    }
}

#[test]
fn a_merge_that_finds_the_branch_red_records_it() {
    let f = project();
    f.transition("a", "pass");
    f.transition("b", "cancel");
    f.git(&["switch", "-q", "feat/d"]);
    f.commit(&f.repo, &[("by-hand.txt", "x")]);
    f.git(&["switch", "-q", "main"]);
    break_checks(&f);
    assert!(f.try_call("dag_merge", json!({"dag_id": "d"})).is_err());
    assert!(red_item(&f).is_some());
}

#[test]
fn every_passing_check_of_the_tip_makes_the_branch_green() {
    let finders: [fn(&Fixture); 6] = [
        |f| drop(f.transition("a", "pass")),
        |f| drop(f.cli_ok(&["check", "feat/d"])),
        // The main branch is at the same commit.
        |f| drop(f.cli_ok(&["check"])),
        |f| assert_eq!(claim(f, "w")["task"]["id"], "b"),
        |f| drop(f.call("task_claim", json!({"task_id": "b"}))),
        |f| drop(f.start("b")),
    ];
    for find in finders {
        let f = red_project();
        fix_checks(&f);
        find(&f);
        assert_eq!(red_item(&f), None);
        assert_eq!(changes_of_colour(&f), ["went red", "went green"]);
    }
}

#[test]
fn a_claim_checks_a_red_branch_once_and_hands_out_only_a_fix() {
    let f = red_project();
    let runs = count(&f, "test");
    assert_eq!(claim(&f, "w")["task"], Value::Null);
    assert_eq!(count(&f, "test"), runs + 1);

    f.cli_ok(&["task", "add", "Fix it", "--id", "fix"]);
    let claimed = claim(&f, "w");
    assert_eq!(claimed["task"]["id"], "fix");
    assert!(briefing(&claimed).contains("test sum ... FAILED"));
    assert_eq!(count(&f, "test"), runs + 1);
    assert_eq!(changes_of_colour(&f), ["went red"]);
}

#[test]
fn a_red_branch_that_moved_is_checked_before_a_task_is_handed_out() {
    let f = red_project();
    f.git(&["switch", "-q", "feat/d"]);
    f.commit(&f.repo, &[("no-fix.txt", "x")]);
    assert_eq!(claim(&f, "w")["task"], Value::Null);
    assert!(red_item(&f).is_some());
}
