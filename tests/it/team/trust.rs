//! Commands in `agentflow.toml` run only after a person has trusted the file.

use super::*;

const FAILING_CHECK: &str = "[operations.test]\nrun = [\"false\"]\n[review]\nchecks = [\"test\"]\n";

#[test]
fn an_untrusted_file_refuses_what_it_governs_and_nothing_else() {
    let f = Fixture::with_project(&[task("a", &[]), task("b", &[])]);
    f.ready_for_review("b", &[("b.txt", "b")]);
    f.write(&f.repo, &[("agentflow.toml", FAILING_CHECK)]);
    claim(&f, "w");
    f.refused(
        "config_untrusted",
        "task_transition",
        by("w", "submit", "a"),
    )
    .mentions(&["agentflow trust"]);
    f.refused("config_untrusted", "task_transition", by("r", "pass", "b"));
    f.refused("config_untrusted", "dag_sync", json!({"dag_id": "d"}));
    f.write(&f.repo, &[("agentflow.toml", "\n[review]\nchekcs = []\n")]);
    f.refused("config_invalid", "task_transition", by("w", "submit", "a"))
        .mentions(&["chekcs", "line 3"]);
    assert!(tasks_in_inbox(&f.call("project_blockers", json!({})), "stale").is_empty());
}

#[test]
fn the_trusted_version_applies_whatever_happens_to_the_file() {
    let f = Fixture::with_project(&[task("a", &[]), task("b", &[])]);
    f.configure(FAILING_CHECK);
    std::fs::remove_file(f.repo.join("agentflow.toml")).unwrap();
    assert!(
        claim(&f, "w")["warnings"][0]
            .as_str()
            .unwrap()
            .contains("agentflow trust")
    );
    assert_eq!(
        f.try_call("task_transition", by("w", "submit", "a"))
            .unwrap_err()
            .code,
        "check_failed"
    );
    f.cli_ok(&["trust", "--yes"]);
    assert_eq!(
        f.call("task_transition", by("w", "submit", "a"))
            .get("warnings"),
        None
    );
    f.write(&f.repo, &[("agentflow.toml", FAILING_CHECK)]);
    f.refused("config_untrusted", "task_transition", by("r", "pass", "a"));
}

#[test]
fn trust_shows_every_setting_and_what_changed() {
    let f = Fixture::with_project(&[]);
    f.configure(FAILING_CHECK);
    let edited = FAILING_CHECK.replace("[\"false\"]", "[\"true\"]\ninputs = [\"lock\"]")
        + "retries = 5\n[worktree]\nenv = { CI = \"1\" }\n";
    f.write(&f.repo, &[("agentflow.toml", &edited)]);
    let shown = f.cli(&["trust"]).stdout;
    let (settings, changes) = shown
        .split_once("Changes since the trusted version:\n")
        .unwrap();
    for key in ["strategy", "batch", "retries", "reuse", "inputs", "env"] {
        assert!(settings.contains(key), "{key}: {shown}");
    }
    let changes: Vec<&str> = changes.lines().collect();
    assert!(changes[0].starts_with(r#"- operation test: run = ["false"]"#));
    assert!(changes[1].starts_with(r#"+ operation test: run = ["true"]"#));
    assert_eq!(
        changes[2..],
        [
            "- review.retries: 1",
            "+ review.retries: 5",
            r#"+ worktree.env: CI = "1""#
        ]
    );
}

#[test]
fn only_a_person_who_has_seen_the_commands_trusts_them() {
    let f = Fixture::with_project(&[]);
    f.write(
        &f.repo,
        &[(
            "agentflow.toml",
            "[operations.x]\nrun = [\"echo\", \"a b\", \"\\u001b[2K\"]\n",
        )],
    );
    let before = f.snapshot();
    let unasked = f.cli(&["trust"]);
    assert!(
        unasked.code == 1 && unasked.stderr.contains("--yes"),
        "{unasked:?}"
    );
    assert!(
        unasked.stdout.contains(r#"["echo", "a b", "\u{1b}[2K"]"#),
        "{unasked:?}"
    );
    for variable in ["AGENTFLOW_AGENT_ID", "CODEX_THREAD_ID", "CLAUDECODE"] {
        let by_agent = Run::of(f.command(&["trust", "--yes"]).env(variable, "1"));
        assert!(
            by_agent.code == 1 && by_agent.stderr.contains("Ask the user"),
            "{by_agent:?}"
        );
    }
    assert_eq!(f.snapshot(), before);
    f.cli_ok(&["trust", "--yes"]);
    assert!(f.cli_ok(&["trust"]).contains("already trusted"));
}
