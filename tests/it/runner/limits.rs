//! Time limits, cost limits, and agents that cannot start.

use serde_json::Value;

use super::*;

fn many() -> Vec<Value> {
    ["a", "b", "c", "d", "e", "f"]
        .map(|id| task(id, &[]))
        .into()
}

#[test]
fn an_attempt_past_its_time_limit_is_ended_with_its_children() {
    let f = project(&[task("a", &[])], HANG, PASS);
    assert!(needs_person(&f, &["--timeout", "2s", "--attempts", "1"]).contains("time limit"));
    assert!(!is_running(&f, &hanging_pid(&f)));
    assert_eq!(parked(&f), ["a"]);
}

#[test]
fn what_an_agent_leaves_in_the_background_ends_with_it() {
    let f = project(
        &[task("a", &[])],
        r#"sleep 300 & echo $! > "$NOTES/pid""#,
        PASS,
    );
    f.cli_ok(&["run"]);
    assert!(!is_running(&f, &hanging_pid(&f)));
}

#[test]
fn no_agent_starts_once_the_cost_limit_is_reached() {
    let f = project(
        &many(),
        &format!(r#"{WRITE}; echo '{{"cost_usd": 0.75}}'"#),
        PASS,
    );
    let summary: Value =
        serde_json::from_str(&needs_person(&f, &["--max-cost", "1", "-j1", "--json"])).unwrap();
    assert_eq!(
        (summary["cost_usd"].as_f64(), starts(&f, "worker")),
        (Some(1.5), 2)
    );
    assert!(
        summary["needs"][0]["reason"]
            .as_str()
            .unwrap()
            .contains("--max-cost")
    );
    assert!(f.cli_ok(&["run"]).contains("$3.00"));
}

#[test]
fn an_unknown_error_that_ends_every_agent_at_once_stops_the_run_and_uses_no_attempts() {
    let worker = format!(
        r#"[ -e "$NOTES/fixed" ] || {{ echo "Kontingent aufgebraucht" >&2; exit 1; }}; {WRITE}"#
    );
    let f = project(&many(), &worker, PASS);
    assert!(needs_person(&f, &["-j1"]).contains("keep failing at launch"));
    assert_eq!((starts(&f, ""), parked(&f).len()), (6, 0));
    f.write(f.dir.join("notes"), &[("fixed", "")]);
    f.cli_ok(&["run", "--attempts", "1"]);
}

#[test]
fn tasks_that_fail_alike_are_parked_while_the_runtime_works_for_another() {
    for (healthy, jobs) in [("a", "-j1"), ("e", "-j1"), ("c", "-j3")] {
        let worker =
            format!("[ $TASK = {healthy} ] || {{ echo 'cannot do it'; exit 1; }}; {WRITE}");
        let f = project(&many()[..5], &worker, PASS);
        assert!(!needs_person(&f, &[jobs]).contains("at launch"));
        assert_eq!(
            (f.state(healthy), parked(&f).len(), starts(&f, "worker")),
            ("done".into(), 4, 13)
        );
    }
}

#[test]
fn a_missing_program_is_named() {
    let f = Fixture::with_project(&many());
    f.configure(
        "[execution]\nenabled = true\n[runtimes.gone]\nenabled = true\nrun = [\"no-such-agent\"]\n",
    );
    assert!(needs_person(&f, &[]).contains("Could not start `no-such-agent`"));
    assert_eq!((f.state("a"), parked(&f).len()), ("assigned".into(), 0));
}

#[test]
fn limits_that_make_no_sense_are_usage_errors() {
    let f = Fixture::new();
    for flag in [
        "--jobs=0",
        "--attempts=0",
        "--timeout=0",
        "--timeout=soon",
        "--max-cost=-1",
        "--max-cost=NaN",
        "--wait-out=long",
    ] {
        assert_eq!(f.cli(&["run", flag]).code, 2, "{flag}");
    }
}
