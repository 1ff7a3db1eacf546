//! A run checks ahead to save time, and does not count the time for which it was suspended.

use super::*;

/// Script text that waits until the file `$HOME/NAME` exists.
fn until_exists(name: &str) -> String {
    format!(r#"until [ -e "$HOME/{name}" ]; do sleep 0.05; done"#)
}

/// Script text that adds a line to `$HOME/NAME` if it runs in the check worktree.
fn note_in_check_worktree(name: &str) -> String {
    format!(r#"case $PWD in */.checks-*) echo >> "$HOME/{name}";; esac"#)
}

#[test]
fn the_check_worktree_is_set_up_while_the_first_worker_works() {
    let config = operation("install", &note_in_check_worktree("prepared"))
        + "[worktree]\nsetup = [\"install\"]\n"
        + &check("true");
    let worker = format!("{}; {WRITE}", until_exists("prepared"));
    let f = project_with(&config, &[task("a", &[])], &worker, PASS);
    f.cli_ok(&["run", "--attempts", "1", "--timeout", "60s"]);
}

#[test]
fn a_lone_submission_is_checked_during_its_review_and_not_again_when_it_lands() {
    let reviewer = format!("{}; {PASS}", until_exists("checked"));
    let config = check(&note_in_check_worktree("checked"));
    let f = project_with(&config, &[task("a", &[])], WRITE, &reviewer);
    f.cli_ok(&["run", "--attempts", "1", "--timeout", "60s"]);
    assert_eq!(fs::read_to_string(f.home.join("checked")).unwrap(), "\n");
}

#[test]
fn a_check_ahead_that_fails_lands_nothing() {
    let config = check(&format!(
        "{}; case $PWD in */.checks-*) ! [ -e a.txt ];; esac",
        note_in_check_worktree("checked")
    ));
    let reviewer = format!("{}; {PASS}", until_exists("checked"));
    let f = project_with(&config, &[task("a", &[])], WRITE, &reviewer);
    needs_person(&f, &["--attempts", "1", "--timeout", "60s"]);
    assert_eq!(parked(&f), ["a"]);
    assert!(!f.files("feat/d").contains(&"a.txt".to_owned()));
}

#[test]
fn a_worker_that_ends_while_the_runner_is_suspended_has_not_timed_out() {
    // The worker suspends its runner, and a process of its own resumes it after the time limit.
    let worker =
        format!("kill -STOP $PPID; (sleep 8; kill -CONT $PPID) > /dev/null 2>&1 & {WRITE}");
    let f = project(&[task("a", &[])], &worker, PASS);
    f.cli_ok(&["run", "--attempts", "1", "--timeout", "6s"]);
}
