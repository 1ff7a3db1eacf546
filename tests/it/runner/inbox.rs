//! What a person is told while a run waits: the true cause, in `status`, the journal and `notify`.

use std::time::Instant;

use super::*;

const NOTIFY: &str =
    "[operations.tell]\nrun = [\"sh\", \"-c\", \"cat >> ~/told\"]\n[team]\nnotify = \"tell\"\n";

/// Waits for the first notification of `event`, and returns it.
fn notification(f: &Fixture, event: &str) -> Value {
    let find = || {
        let told = fs::read_to_string(f.home.join("told")).unwrap_or_default();
        let mut messages = told
            .lines()
            .filter_map(|line| serde_json::from_str::<Value>(line).ok());
        messages.find(|message| message["event"] == event)
    };
    wait_until(event, || find().is_some());
    find().unwrap()
}

/// Returns the reason of the journal's only entry with this action.
fn journal_reason(f: &Fixture, action: &str) -> String {
    let log = cli_json(f, &["log"]);
    let entries = log
        .as_array()
        .unwrap()
        .iter()
        .filter(|entry| entry["action"] == action);
    let reasons: Vec<_> = entries
        .map(|entry| entry["reason"].as_str().unwrap())
        .collect();
    assert_eq!(reasons.len(), 1, "{log}");
    reasons[0].to_owned()
}

#[test]
fn an_outage_shows_its_cause_and_its_next_retry() {
    let limited = r#"echo "usage limit reached|$(($(date +%s) + 3600))" >&2; exit 1"#;
    let f = project_with(NOTIFY, &[task("a", &[])], WRITE, limited);
    let mut runner = Background::start(&f, &["run"]);
    let told = notification(&f, "waiting");
    wait_until("status to show the wait", || {
        cli_json(&f, &["status"])["waits"] != json!([])
    });
    let status = cli_json(&f, &["status"]);
    let wait = &status["waits"][0];
    assert!(
        wait["why"].as_str().unwrap().contains("usage limit"),
        "{status}"
    );
    assert_eq!(
        (&wait["dag_id"], &wait["until"]),
        (&json!("d"), &told["waits"][0]["until"])
    );
    assert_eq!(
        status["needs"],
        json!([]),
        "the submission waits for the runner, not for a person"
    );
    let text = f.cli_ok(&["status"]);
    assert!(
        text.contains("usage limit") && text.contains("next retry at"),
        "{text}"
    );
    assert!(journal_reason(&f, "waited").contains("usage limit"));

    runner.signal(Signal::INT);
    assert_eq!(cli_json(&f, &["status"])["waits"], json!([]));
    assert!(journal_reason(&f, "run ended").contains("interrupted"));
}

#[test]
fn an_outage_of_the_planner_shows_too_although_there_is_no_dag_yet() {
    let limited = r#"echo "usage limit reached|$(($(date +%s) + 3600))" >&2; exit 1"#;
    let f = project_with(NOTIFY, &[task("a", &[])], WRITE, limited);
    let mut runner = Background::start(&f, &["run", "add a search"]);
    assert_eq!(notification(&f, "waiting")["dag_id"], "");
    wait_until("status to show the wait", || {
        f.cli_ok(&["status"]).contains("the planner  next retry at")
    });
    assert!(journal_reason(&f, "waited").contains("usage limit"));

    runner.signal(Signal::INT);
    assert_eq!(cli_json(&f, &["status"])["waits"], json!([]));
    assert!(journal_reason(&f, "run ended").contains("interrupted"));
    notification(&f, "ended");
}

#[test]
fn a_checkout_that_blocks_a_landing_is_an_inbox_item_at_once_and_costs_no_second_review() {
    let f = project_with(NOTIFY, &[task("a", &[])], WRITE, PASS);
    f.git(&["switch", "-qc", "feat/d"]);
    f.write(&f.repo, &[("a.txt", "mine")]);
    let mut runner = Background::start(&f, &["run", "--stay", "--wait-out", "8h"]);
    let told = notification(&f, "needs");
    assert!(
        told["needs"][0]["detail"]
            .as_str()
            .unwrap()
            .contains("a.txt"),
        "{told}"
    );
    let status = cli_json(&f, &["status"]);
    assert_eq!(
        (column(&status["needs"], "kind"), &status["waits"]),
        (vec!["halted"], &json!([]))
    );
    fs::remove_file(f.repo.join("a.txt")).unwrap();
    assert_eq!(runner.wait(), 0);
    assert_eq!(
        (starts(&f, ""), inbox_kinds(&f)),
        (2, vec!["merge".to_owned()])
    );
}

#[test]
fn a_run_that_ends_at_a_blocked_landing_does_not_blame_a_missing_reviewer() {
    let f = project(&[task("a", &[])], WRITE, PASS);
    f.git(&["switch", "-qc", "feat/d"]);
    f.write(&f.repo, &[("a.txt", "mine")]);
    needs_person(&f, &["--wait-out", "8h"]);
    let status = f.cli_ok(&["status"]);
    assert!(
        status.contains("a.txt") && status.contains("passed its review"),
        "{status}"
    );
    assert!(!status.contains("No reviewer"), "{status}");
    assert!(journal_reason(&f, "run ended").contains("a.txt"));
}

#[test]
fn work_that_a_locked_signing_key_held_up_is_only_committed_again() {
    let worker = format!(r#"{WRITE}; echo '{{"commit_message": "Add the file"}}'"#);
    let f = project(&[task("a", &[])], &worker, PASS);
    f.git(&["config", "gpg.program", "false"]);
    f.git(&["config", "commit.gpgSign", "true"]);
    for _ in 0..2 {
        assert!(needs_person(&f, &["--attempts", "1"]).contains("sign"));
        assert_eq!(inbox_kinds(&f), ["halted"]);
    }
    f.git(&["config", "commit.gpgSign", "false"]);
    f.cli_ok(&["run", "--attempts", "1"]);
    assert_eq!(starts(&f, "worker"), 1);
    assert_eq!(
        f.git(&["log", "-1", "--format=%s", "feat/d"]),
        "Add the file"
    );
}

/// Mounts a small file system for the repository, in a user namespace of the run's own.
#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_needs_a_person_and_costs_no_second_worker() {
    let worker = format!(r#"{WRITE}; cat /dev/zero > "$HOME/disk/filler" 2> /dev/null; true"#);
    let f = project(&[task("a", &[])], &worker, PASS);
    let probe = ["-rm", "mount", "-t", "tmpfs", "none", "."];
    if !available("user namespaces", f.program("unshare").args(probe)) {
        return;
    }
    let script = format!(
        r#"mkdir ~/disk ~/copy; cp -a . ~/copy; mount -t tmpfs -o size=8m none ~/disk
        cp -a ~/copy ~/disk/repo; mount --bind ~/disk/repo '{0}'; cd '{0}'
        "$0" run --attempts 1; echo "exit $?"; rm ~/disk/filler; "$0" run --attempts 1"#,
        f.repo.display()
    );
    let binary = f.command(&[]).get_program().to_owned();
    let mut command = f.program("unshare");
    let printed = Run::of(
        command
            .args(["-rm", "sh", "-c", &script])
            .arg(binary)
            .current_dir(&f.repo),
    )
    .ok();
    assert!(
        printed.contains("is full") && printed.contains("exit 3"),
        "{printed}"
    );
    assert_eq!((f.state("a"), starts(&f, "worker")), ("done".into(), 1));
}

#[test]
fn writes_that_cannot_have_fixed_a_login_launch_no_agent() {
    let logged_out = "echo 'Not logged in' >&2; exit 1";
    let f = project_with(NOTIFY, &[task("a", &[])], logged_out, PASS);
    let started = Instant::now();
    let _runner = Background::start(&f, &["run", "--stay"]);
    notification(&f, "needs");
    for id in ["b", "c", "e"] {
        // A new stuck task is notified, which shows that the runner has seen the earlier writes.
        fs::remove_file(f.home.join("told")).unwrap();
        f.call("doc_write", json!({"title": id, "content": "A draft."}));
        f.call(
            "task_create",
            json!({"dag_id": "d", "task_id": id, "title": "T", "assigned_worker": "nobody"}),
        );
        notification(&f, "needs");
    }
    assert!(starts(&f, "") as u64 <= 1 + started.elapsed().as_secs() / 60);
}

#[test]
fn the_journal_says_that_a_runner_was_killed() {
    let f = project(&[task("a", &[])], HANG, PASS);
    let mut runner = Background::start(&f, &["run"]);
    hanging_pid(&f);
    runner.signal(Signal::KILL);
    assert!(journal_reason(&f, "run ended").contains("killed"));
    f.cli_ok(&["task", "cancel", "a"]);
    assert!(journal_reason(&f, "run ended").contains("killed"));
}

#[test]
fn a_persons_retry_is_reported_as_theirs_and_suggests_no_second_run() {
    let worker = format!("[ $ATTEMPT != 1 ] || {{ {HANG}; }}; {WRITE}");
    let reviewer = format!(r#"until [ -e "$NOTES/go" ]; do sleep 0.05; done; {PASS}"#);
    let f = project(&[task("a", &[])], &worker, &reviewer);
    let mut runner = Background::start(&f, &["run"]);
    hanging_pid(&f);
    let reply = f.cli_ok(&["task", "retry", "a"]);
    f.write(&f.dir, &[("notes/go", "")]);
    assert!(!reply.contains("agentflow run"), "{reply}");
    assert_eq!(runner.wait(), 0);
    let printed = std::io::read_to_string(runner.0.stdout.take().unwrap()).unwrap();
    assert!(printed.contains("reassigned by you"), "{printed}");
}

#[test]
fn a_task_that_its_reviewer_keeps_sending_back_can_be_passed_as_the_hint_says() {
    let rework = r#"echo '{"decision": "rework", "reason": "Rename it."}'"#;
    let worker = format!("[ $TASK = a ] || exit 1; {WRITE}");
    let f = project(&[task("a", &[]), task("b", &[])], &worker, rework);
    let summary = needs_person(&f, &["--attempts", "1"]);
    for text in [summary, f.cli_ok(&["status"])] {
        assert!(text.contains("agentflow task pass a"), "{text}");
        assert!(!text.contains("agentflow task pass b"), "{text}");
    }
    f.cli_ok(&["task", "pass", "a"]);
    assert_eq!(f.state("a"), "done");
}

#[test]
fn a_task_that_changed_nothing_is_not_listed_as_landed() {
    let worker = format!("[ $TASK = idle ] || {{ {WRITE}; }}");
    let f = project(&[task("a", &[]), task("idle", &[])], &worker, PASS);
    let printed = f.cli_ok(&["run"]);
    assert!(
        printed.contains("Landed: a.\nPassed, but changed nothing: idle."),
        "{printed}"
    );
}
