//! What agents cost: the limit, costs that were never reported, and the usage of each role.

use super::*;

/// Script text that records the agent's share of the cost limit.
const NOTE_SHARE: &str = r#"echo "$AGENTFLOW_MAX_COST_USD" >> "$NOTES/shares""#;

/// Creates a project with the tasks `a` and `b`, whose runtime `name` runs `worker`.
fn project_with_runtime(name: &str, worker: &str) -> Fixture {
    let f = Fixture::with_project(&[task("a", &[]), task("b", &[])]);
    let run = script(&f, worker, PASS);
    f.configure(&format!(
        "[execution]\nenabled = true\n[runtimes.{name}]\nenabled = true\nrun = {run}\n"
    ));
    f
}

fn shares(f: &Fixture) -> Vec<f64> {
    note(f, "shares")
        .lines()
        .map(|line| line.parse().unwrap())
        .collect()
}

#[test]
fn an_agent_that_dies_without_reporting_its_cost_is_charged_its_share() {
    let answer = r#"echo '{"type": "assistant", "message": {"content": []}}'"#;
    for death in ["sleep 300", "kill -9 $$", "exit 1"] {
        let f = project_with_runtime("claude", &format!("{NOTE_SHARE}; {answer}; {death}"));
        let printed = needs_person(&f, &["--max-cost", "4", "--timeout", "2s"]);
        assert_eq!(shares(&f), [2.0, 2.0], "{death}");
        assert!(
            printed.contains("cost limit") && printed.contains("cost at least"),
            "{printed}"
        );
        assert!(f.cli_ok(&["dag", "report"]).contains("at least"));
        assert!(f.cli_ok(&["log"]).contains("at least"));
        assert_eq!(cli_json(&f, &["dag", "report"])["cost_is_partial"], true);
    }
}

#[test]
fn the_users_own_runtime_is_charged_as_soon_as_any_of_its_agents_has_reported_a_cost() {
    // The worker of `b` starts before that first report, and crashes after it.
    let worker = format!(
        r#"{NOTE_SHARE}
        if [ "$TASK" = a ]; then
            until [ -e "$NOTES/worker-b-1" ]; do sleep 0.05; done
            {WRITE}; echo '{{"cost_usd": 1}}'
        elif [ "$ATTEMPT" = 1 ]; then
            until [ -e "$NOTES/reviewer-a-1" ]; do sleep 0.05; done
            exit 1
        fi"#
    );
    let f = project_with_runtime("mine", &worker);
    let summary = cli_json(&f, &["run", "--max-cost", "4"]);
    assert_eq!(summary["cost_is_partial"], true, "{summary}");
    let shares = shares(&f);
    assert!(shares[..2] == [2.0, 2.0] && shares[2] <= 1.0, "{shares:?}");
}

#[test]
fn the_cost_of_an_agent_whose_runner_was_killed_is_known_to_be_missing() {
    let f = project_with_runtime("claude", HANG);
    let mut runner = Background::start(&f, &["run", "--jobs", "1"]);
    hanging_pid(&f);
    runner.signal(Signal::KILL);
    f.cli_ok(&["task", "retry", "a"]);
    assert_eq!(cli_json(&f, &["dag", "report"])["cost_is_partial"], true);
}

#[test]
fn an_outage_is_not_charged() {
    let worker = format!("{NOTE_SHARE}; echo 'API Error: 529 overloaded' >&2; exit 1");
    let f = project_with_runtime("claude", &worker);
    let summary = cli_json(
        &f,
        &["run", "--max-cost", "4", "--jobs", "1", "--wait-out", "3s"],
    );
    assert!(shares(&f).len() > 1 && shares(&f).iter().all(|share| *share == 4.0));
    assert_eq!(summary["cost_is_partial"], false);
}

#[test]
fn a_run_says_at_its_start_what_the_limit_cannot_do() {
    for (runtime, expected) in [
        ("codex", "reports no cost"),
        ("script", "is your own program"),
    ] {
        let f = project_with_runtime(runtime, "echo 'Not logged in' >&2; exit 1");
        let printed = needs_person(&f, &["--max-cost", "4"]);
        let position = |text| {
            printed
                .find(text)
                .unwrap_or_else(|| panic!("{text}: {printed}"))
        };
        assert!(position(expected) < position("working"), "{printed}");
        assert!(!needs_person(&f, &[]).contains("--max-cost"));
    }
}
