//! Ctrl-C, crashes, the emergency stop, and people who intervene during a run.

use serde_json::json;

use super::*;

/// Starts a run where `b` depends on `a`. The first worker of `b` does half the work and then
/// hangs.
fn hanging_worker() -> (Fixture, Background, String) {
    let worker =
        format!("if [ $TASK$ATTEMPT = b1 ]; then echo half > half.txt; {HANG}; fi; {WRITE}");
    let f = project(&[task("a", &[]), task("b", &["a"])], &worker, PASS);
    let runner = Background::start(&f, &["run", "--attempts", "1"]);
    let pid = hanging_pid(&f);
    (f, runner, pid)
}

#[track_caller]
fn assert_run_resumes(f: &Fixture, pid: &str) {
    f.cli_ok(&["run", "--attempts", "1"]);
    assert!(!is_running(f, pid));
    assert_eq!(
        (
            starts(f, "worker a"),
            starts(f, "reviewer a"),
            starts(f, "worker b")
        ),
        (1, 1, 2)
    );
    assert_eq!(f.git(&["show", "feat/d:half.txt"]), "half");
}

#[test]
fn ctrl_c_ends_the_children_and_uses_no_attempt() {
    for signal in [Signal::INT, Signal::TERM, Signal::HUP] {
        let (f, mut runner, pid) = hanging_worker();
        assert_eq!(runner.signal(signal), 130);
        assert!(!is_running(&f, &pid));
        assert_run_resumes(&f, &pid);
    }
}

#[test]
fn a_killed_runner_is_noticed_at_once_and_its_child_is_ended() {
    let (f, mut runner, pid) = hanging_worker();
    let stale = || tasks_in_inbox(&f.call("project_blockers", json!({})), "stale");
    assert_eq!(stale(), [""; 0]);
    runner.signal(Signal::KILL);
    assert!(is_running(&f, &pid));
    assert_eq!(stale(), ["b"]);
    assert_run_resumes(&f, &pid);
}

#[test]
fn after_a_kill_in_review_the_reviewers_edits_stay_out() {
    let rework = r#"echo '{"decision": "rework", "reason": "again"}'"#;
    let reviewer =
        format!("case $ATTEMPT in 1) touch stray; {HANG};; 2) {rework};; *) {PASS};; esac");
    let f = project(&[task("a", &[])], WRITE, &reviewer);
    let mut runner = Background::start(&f, &["run"]);
    let pid = hanging_pid(&f);
    runner.signal(Signal::KILL);
    f.cli_ok(&["run"]);
    assert!(!is_running(&f, &pid));
    assert!(!f.files("feat/d").contains(&"stray".to_owned()));
}

/// Starts a run where the first check of `a` hangs.
fn hanging_check() -> (Fixture, Background, String) {
    let f = Fixture::with_project(&[task("a", &[])]);
    let run = script(&f, WRITE, PASS);
    let notes = f.dir.join("notes");
    let check = f.script(
        "check",
        &format!(
            r#"NOTES='{}'; [ -e "$NOTES/pid" ] || {{ {HANG}; }}"#,
            notes.display()
        ),
    );
    f.configure(&format!(
        "[execution]\nenabled = true\n[runtimes.script]\nenabled = true\nrun = {run}\n\
         [operations.test]\nrun = {check}\n[review]\nchecks = [\"test\"]\n"
    ));
    let runner = Background::start(&f, &["run"]);
    let pid = hanging_pid(&f);
    (f, runner, pid)
}

#[test]
fn after_a_signal_during_the_checks_the_worker_is_not_run_again() {
    for signal in [Signal::INT, Signal::KILL] {
        let (f, mut runner, pid) = hanging_check();
        runner.signal(signal);
        assert_eq!(is_running(&f, &pid), signal == Signal::KILL);
        f.cli_ok(&["run"]);
        assert_eq!((starts(&f, "worker"), is_running(&f, &pid)), (1, false));
    }
}

#[test]
fn the_emergency_stop_ends_a_check_too() {
    let (f, mut runner, pid) = hanging_check();
    f.cli_ok(&["stop"]);
    assert_eq!(
        (runner.wait(), is_running(&f, &pid), f.state("a")),
        (3, false, "assigned".into())
    );
}

#[test]
fn an_agent_at_work_keeps_its_task_from_going_stale() {
    let f = project_with(
        "[team]\nstale_after_seconds = 3\n",
        &[task("a", &[])],
        HANG,
        PASS,
    );
    let _runner = Background::start(&f, &["run"]);
    hanging_pid(&f);
    let seen_at = || {
        f.sql()
            .query_row("SELECT work ->> '$.holder.seen_at' FROM tasks", [], |row| {
                row.get::<_, String>(0)
            })
            .unwrap()
    };
    let first = seen_at();
    wait_until("a sign of life", || seen_at() != first);
}

#[test]
fn a_second_runner_on_the_same_dag_is_refused() {
    let (f, _runner, pid) = hanging_worker();
    let second = f.cli(&["run"]);
    assert!(
        second.code == 1 && second.stderr.contains("already"),
        "{second:?}"
    );
    assert!(is_running(&f, &pid));
}

#[test]
fn the_emergency_stop_halts_a_runner_until_it_is_released() {
    let (f, mut runner, pid) = hanging_worker();
    f.cli_ok(&["stop"]);
    assert_eq!(runner.wait(), 3);
    assert!(!is_running(&f, &pid));
    assert!(needs_person(&f, &[]).contains("stop --release"));
    f.cli_ok(&["stop", "--release"]);
    let item = &cli_json(&f, &["status"])["needs"][0];
    assert_eq!(item["kind"], "halted");
    assert_eq!(item["action"]["type"], "run_dag", "{item}");
    assert!(!item.to_string().contains("--release"), "{item}");
    assert_run_resumes(&f, &pid);
}

#[test]
fn cancelling_a_task_ends_its_agent() {
    let (f, mut runner, pid) = hanging_worker();
    f.transition("b", "cancel");
    assert_eq!(runner.wait(), 0);
    assert!(!is_running(&f, &pid));
    assert_eq!(f.state("b"), "cancelled");
}

#[test]
fn kills_at_any_point_end_in_the_same_result() {
    let mut random = fastrand::Rng::with_seed(11);
    let tasks = [
        task("a", &[]),
        task("b", &[]),
        task("c", &["a"]),
        task("d", &["a", "b"]),
        task("z", &["c", "d"]),
    ];
    let f = project(&tasks, WRITE, PASS);
    let db = f.sql();
    let count = |sql: &str| db.query_row(sql, [], |row| row.get::<_, u32>(0)).unwrap();
    // Each kill comes after a few more writes, so the runs make progress however slow the machine
    // is. The limit grows, so that it passes the number of writes that the longest step needs.
    let mut most_writes = 10;
    while count("SELECT count(*) FROM tasks WHERE state != 'done'") > 0 {
        let mut runner = Background::start(&f, &["run", "--jobs", "3", "--attempts", "1"]);
        let mut version = count("PRAGMA data_version");
        most_writes += 1;
        let mut writes = random.u32(1..=most_writes);
        while writes > 0 && runner.0.try_wait().unwrap().is_none() {
            let now = count("PRAGMA data_version");
            writes -= u32::from(std::mem::replace(&mut version, now) != now);
            std::thread::sleep(std::time::Duration::from_millis(2));
        }
        runner.0.kill().unwrap();
        assert!(
            matches!(runner.wait(), -1 | 0),
            "{}",
            std::io::read_to_string(runner.0.stdout.take().unwrap()).unwrap()
        );
    }
    f.cli_ok(&["run"]);
    assert_eq!(
        f.files("feat/d")
            .iter()
            .filter(|file| file.ends_with(".txt"))
            .count(),
        5
    );
    assert_eq!(
        count("SELECT count(*) FROM journal WHERE transition IN ('submit', 'pass')"),
        10
    );
    assert_eq!(
        count("SELECT count(*) FROM attempts WHERE outcome = 'running'"),
        0
    );
}
