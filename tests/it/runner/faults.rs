//! Failures that the work did not cause do not count as attempts: a lost race, a red branch (one
//! that fails its own checks), and a failure of the environment.

use std::io::{BufRead, BufReader};

use serde_json::json;

use super::*;

const ONE_ATTEMPT: [&str; 3] = ["run", "--attempts", "1"];

/// Script text for four workers that start from the same commit. Each adds a line to the same file.
const ADD_A_LINE: &str = r#"until [ "$(grep -c ^worker "$NOTES/starts")" -ge 4 ]; do sleep 0.02; done
kept=$(grep -v '^[<=>]' CHANGELOG.md); printf '%s\n%s\n' "$kept" "$TASK" | sort -u > CHANGELOG.md"#;

#[test]
fn a_task_keeps_its_turn_through_an_outage() {
    let outage = r#"[ $ATTEMPT = 1 ] || ! { mkdir "$NOTES/1" || mkdir "$NOTES/2"; } || { echo 'API Error: 529'; exit 1; }"#;
    let f = project(
        &["a", "b", "c", "d"].map(|id| task(id, &[])),
        &format!("{outage}\n{ADD_A_LINE}"),
        PASS,
    );
    f.commit(&f.repo, &[("CHANGELOG.md", "#\n")]);
    let output = f.cli_ok(&["run", "--attempts", "1", "--jobs", "4", "--wait-out", "1m"]);
    assert_eq!(
        (starts(&f, "worker"), starts(&f, "reviewer")),
        (7 + 2, 7),
        "{output}"
    );
}

#[test]
fn tasks_that_conflict_take_turns_and_resolve_once_each() {
    let f = project(
        &["a", "b", "c", "d"].map(|id| task(id, &[])),
        ADD_A_LINE,
        PASS,
    );
    f.commit(&f.repo, &[("CHANGELOG.md", "#\n")]);
    let output = f.cli_ok(&["run", "--attempts", "1", "--jobs", "4"]);
    assert_eq!(
        (
            f.git(&["show", "feat/d:CHANGELOG.md"]),
            starts(&f, "worker")
        ),
        ("#\na\nb\nc\nd".into(), 7)
    );
    assert_eq!(
        output.matches("CHANGELOG.md merge=union").count(),
        1,
        "{output}"
    );
}

#[test]
fn a_landing_that_fails_its_check_on_a_moved_branch_uses_no_attempt() {
    let worker = r#"until [ "$(grep -c ^worker "$NOTES/starts")" -ge 2 ]; do sleep 0.02; done
touch $TASK.txt; if [ $ATTEMPT = 1 ]; then touch $TASK.flag; else rm $TASK.flag; fi"#;
    let f = project_with(
        &check("! { [ -e a.flag ] && [ -e b.flag ]; }"),
        &[task("a", &[]), task("b", &[])],
        worker,
        PASS,
    );
    f.cli_ok(&ONE_ATTEMPT);
    assert_eq!(starts(&f, "worker"), 3);
}

#[test]
fn tasks_that_declare_the_same_file_run_one_after_another() {
    let declared = |id| json!({"task_id": id, "title": id, "assigned_worker": "dev", "output_files": ["list"]});
    let f = project(&["a", "b", "c"].map(declared), "echo $TASK >> list", PASS);
    f.cli_ok(&["run", "--jobs", "3"]);
    assert_eq!(
        (f.git(&["show", "feat/d:list"]), starts(&f, "worker")),
        ("a\nb\nc".into(), 3)
    );
}

#[test]
fn a_red_branch_stops_the_run_until_a_new_task_fixes_it() {
    let worker = format!("[ $TASK != fix ] || rm RED; {WRITE}");
    let f = project_with(
        &check("test ! -e RED"),
        &["a", "b", "c"].map(|id| task(id, &[])),
        &worker,
        PASS,
    );
    f.commit(&f.repo, &[("RED", "")]);
    for _ in 0..2 {
        needs_person(&f, &["--attempts", "1", "--jobs", "1"]);
        assert_eq!(
            (starts(&f, "worker"), inbox_kinds(&f)),
            (1, vec!["red".to_owned()])
        );
    }
    f.call(
        "task_create_batch",
        json!({"dag_id": "d", "tasks": [task("fix", &[])]}),
    );
    f.cli_ok(&ONE_ATTEMPT);
    assert_eq!(
        (starts(&f, "worker"), inbox_kinds(&f)),
        (4, vec!["merge".to_owned()])
    );
}

#[test]
fn each_run_checks_a_red_branch_again() {
    let f = project_with(&check("test ! -e ~/broken"), &[task("a", &[])], WRITE, PASS);
    f.write(&f.home, &[("broken", "")]);
    needs_person(&f, &["--attempts", "1"]);
    fs::remove_file(f.home.join("broken")).unwrap();
    f.cli_ok(&ONE_ATTEMPT);
    assert_eq!(starts(&f, "worker"), 1);
}

#[test]
fn a_branch_that_failed_by_chance_does_not_end_the_run() {
    // The check fails twice with the task's work, and then once on the branch alone.
    let flakes = check("echo >> ~/checks; [ $(wc -l < ~/checks) -gt 3 ]");
    let f = project_with(&flakes, &[task("a", &[])], WRITE, PASS);
    f.git(&["branch", "feat/d"]);
    assert!(f.cli_ok(&ONE_ATTEMPT).contains("red branch"));
    assert_eq!(starts(&f, "worker"), 1);
}

#[test]
fn a_run_that_stays_continues_once_a_persons_check_of_the_branch_passes() {
    let f = project_with(&check("test ! -e ~/broken"), &[task("a", &[])], WRITE, PASS);
    f.write(&f.home, &[("broken", "")]);
    let mut run = Background::start(&f, &["run", "--stay"]);
    let mut lines = BufReader::new(run.0.stdout.take().unwrap())
        .lines()
        .map(Result::unwrap);
    let waits_for_a_person = |line: &String| line.contains("until a person deals with");
    lines.find(waits_for_a_person).unwrap();
    fs::remove_file(f.home.join("broken")).unwrap();
    f.cli_ok(&["check", "feat/d"]);
    let later: Vec<String> = lines.collect();
    assert!(
        run.wait() == 0 && !later.iter().any(waits_for_a_person),
        "{later:?}"
    );
}

#[test]
fn a_setup_that_fails_everywhere_is_retried_later_and_parks_nothing() {
    let fails = r#"echo >> ~/installs; [ $(wc -l < ~/installs) -gt $(cat ~/failures) ] || { echo no-network; exit 1; }"#;
    let setup = operation("install", fails);
    let f = project_with(
        &(setup + "[worktree]\nsetup = [\"install\"]\n"),
        &[task("a", &[])],
        WRITE,
        PASS,
    );
    f.write(&f.home, &[("failures", "1000")]);
    assert!(needs_person(&f, &["--wait-out", "0"]).contains("no-network"));
    assert_eq!(
        (inbox_kinds(&f), starts(&f, "")),
        (vec!["halted".to_owned()], 0)
    );
    let of_one_try = fs::read_to_string(f.home.join("installs"))
        .unwrap()
        .lines()
        .count();
    f.write(&f.home, &[("failures", &(2 * of_one_try).to_string())]);
    assert!(
        f.cli_ok(&["run", "--attempts", "1", "--wait-out", "1m"])
            .contains("waiting")
    );
}

#[test]
fn a_setup_that_fails_for_only_one_task_is_that_tasks_fault() {
    let setup = operation(
        "install",
        r#"[ "$AGENTFLOW_TASK_ID" != bad ] || case $PWD in */bad-*) exit 1;; esac"#,
    );
    let f = project_with(
        &(setup + "[worktree]\nsetup = [\"install\"]\n"),
        &[task("bad", &[]), task("b", &[])],
        WRITE,
        PASS,
    );
    needs_person(&f, &["--wait-out", "1h"]);
    assert_eq!(
        (parked(&f), f.state("b")),
        (vec!["bad".to_owned()], "done".into())
    );
}

#[test]
fn the_runner_waits_for_a_usage_limit_to_reset_unless_that_takes_too_long() {
    let limited = |seconds| {
        let worker = format!(
            r#"[ $ATTEMPT != 1 ] || {{ echo "usage limit reached|$(($(date +%s) + {seconds}))"; exit 1; }}; {WRITE}"#
        );
        project(&[task("a", &[])], &worker, PASS)
    };
    let f = limited(3);
    assert!(
        f.cli_ok(&["run", "--attempts", "1", "--wait-out", "1h"])
            .contains("until")
    );

    let f = limited(7200);
    assert!(needs_person(&f, &["--attempts", "1", "--wait-out", "1h"]).contains("usage limit"));
    assert_eq!(inbox_kinds(&f), ["halted"]);
    f.cli_ok(&ONE_ATTEMPT);
    assert_eq!(inbox_kinds(&f), ["merge"]);
}

#[test]
fn a_task_whose_agent_always_meets_an_outage_waits_behind_the_others() {
    let worker = format!("[ $TASK != a ] || {{ echo 'API Error: 529'; exit 1; }}; {WRITE}");
    let f = project(&[task("a", &[]), task("b", &[])], &worker, PASS);
    assert!(needs_person(&f, &["--jobs", "1", "--wait-out", "2s"]).contains("1 of 2"));
    assert_eq!(parked(&f).len(), 0);
}

#[test]
fn a_missing_login_ends_the_run_at_once() {
    let f = project(
        &[task("a", &[]), task("b", &[])],
        "echo 'Not logged in'; exit 1",
        PASS,
    );
    assert!(needs_person(&f, &["--jobs", "1", "--wait-out", "1h"]).contains("log in"));
    assert_eq!(
        (starts(&f, ""), inbox_kinds(&f)),
        (1, vec!["halted".to_owned()])
    );
}

#[test]
fn a_model_that_never_answers_uses_no_attempt() {
    let f = Fixture::with_project(&[task("a", &[])]);
    let run = script(
        &f,
        &format!(r#"echo '{{"type": "turn.started"}}'; {HANG}"#),
        PASS,
    );
    f.configure(&format!(
        "[execution]\nenabled = true\nwait_out = 0\n[runtimes.codex]\nenabled = true\nrun = {run}\n"
    ));
    assert!(needs_person(&f, &["--timeout", "2s", "--attempts", "1"]).contains("never answered"));
    assert_eq!(inbox_kinds(&f), ["halted"]);
}
