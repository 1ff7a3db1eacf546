//! Setups, checks, formatters, workflow steps and custom runtimes.

use super::*;

#[test]
fn setups_formatters_and_checks_are_confined_with_no_setting() {
    let Some(f) = project() else { return };
    f.configure(&format!(
        "[review]\nchecks = [\"test\"]\nformat = [\"fmt\"]\n{}{}{}",
        operation("test", &probe("check")),
        operation("fmt", &probe("format")),
        setup(&probe("setup")),
    ));
    f.write(f.start("a"), &[("a.txt", "a")]);
    f.call("task_transition", commit_and_submit("a"));
    f.transition("a", "pass");
    assert_eq!(succeeded(&f, "setup"), ALLOWED_WITH_GIT);
    assert_eq!(succeeded(&f, "format"), ALLOWED);
    assert_eq!(succeeded(&f, "check"), ALLOWED);
}

#[test]
fn the_variable_overrides_the_mode_and_only_off_gives_a_notice() {
    let Some(f) = project() else { return };
    f.configure(&format!(
        "{}[sandbox]\nmode = \"external\"\n",
        check(&probe("check"))
    ));
    let in_mode = |mode, command| Run::of(f.command(&[command]).env("AGENTFLOW_SANDBOX", mode));
    // Outside the sandbox, the probe for the token also finds it in `/proc`.
    let without_token = |names: String| names.replace(" token", "");
    in_mode("", "check").ok();
    assert_eq!(without_token(succeeded(&f, "check")), ALL_FILES);
    in_mode("off", "check").ok();
    assert_eq!(succeeded(&f, "check"), EVERYTHING);
    in_mode("on", "check").ok();
    assert_eq!(succeeded(&f, "check"), ALLOWED);

    for (mode, has_notice) in [("off", true), ("external", false), ("on", false)] {
        assert_eq!(
            printed(in_mode(mode, "doctor")).contains("The sandbox is off"),
            has_notice
        );
    }
    let refused = in_mode("of", "check");
    assert!(
        refused.code == 1 && refused.stderr.contains("AGENTFLOW_SANDBOX"),
        "{refused:?}"
    );
    assert!(!f.dir.join("tmp/check").exists());
}

#[cfg(target_os = "linux")]
#[test]
fn without_landlock_variables_are_still_withheld_and_every_command_says_so() {
    let Some(f) = project() else { return };
    f.configure(&(check(&probe("check")) + &runtime("")));
    let run = |args: &[&str]| printed(Run::of(without_landlock(&mut f.command(args))));
    for args in [&["run"][..], &["doctor"], &["init", "--yes"]] {
        let text = run(args);
        assert!(
            text.contains("The sandbox does not work"),
            "{args:?}: {text}"
        );
    }
    assert_eq!(succeeded(&f, "check").replace(" token", ""), ALL_FILES);
    // The report describes the run, wherever it is read.
    assert!(
        f.cli_ok(&["dag", "report"])
            .contains("The sandbox does not work")
    );
}

#[test]
fn the_configuration_grants_and_hides_more() {
    let Some(f) = project() else { return };
    f.write(&f.home, &[("private/notes", "x")]);
    let script = "touch ~/new/file && cat ~/new/file && ! cat ~/private/notes && test $GITHUB_TOKEN \
                  && test $OWN_TOKEN";
    f.configure(&format!(
        "{}[sandbox]\nwrite = [\"~/new\"]\nhide = [\"~/private\"]\nenv = [\"GITHUB_TOKEN\"]\n\
         [worktree]\nenv = {{ OWN_TOKEN = \"x\" }}\n",
        check(script)
    ));
    f.cli_ok(&["check"]);
}

#[test]
fn a_failure_names_what_was_denied_or_withheld_and_the_key_that_grants_it() {
    let Some(f) = project() else { return };
    f.configure(&check("cat ~/.ssh/id; mkdir ~/.tool"));
    let text = printed(f.cli(&["check"]));
    let home = f.home.display();
    for part in [
        &format!("reading {home}/.ssh/id"),
        &format!("writing {home}/.tool"),
        "[sandbox] write",
        "GITHUB_TOKEN, SSH_AUTH_SOCK",
        "[sandbox] env",
    ] {
        assert!(text.contains(part), "{part}: {text}");
    }
    assert!(!text.contains("made-up"), "{text}");
}

#[test]
fn an_operation_can_opt_out_and_trust_points_that_out() {
    let Some(f) = project() else { return };
    let config = check(&probe("check")) + "sandbox = false\n";
    f.commit(&f.repo, &[("agentflow.toml", &config)]);
    assert!(
        f.cli_ok(&["trust", "--yes"])
            .contains("Not confined by the sandbox: test")
    );
    f.cli_ok(&["check"]);
    assert_eq!(succeeded(&f, "check"), EVERYTHING);
}

#[test]
fn a_workflow_step_is_confined_unless_it_is_external() {
    let Some(f) = project() else { return };
    f.configure(&format!(
        "{}{}external = true\n",
        operation("step", &probe("step")),
        operation("deploy", &probe("deploy"))
    ));
    let step =
        |name| json!({"node_id": name, "type": "deterministic_command", "operation_id": name});
    let workflow = json!({
        "workflow_id": "flow",
        "nodes": [step("step"), {"node_id": "sign", "type": "approval", "required_role": "owner"}, step("deploy")],
        "edges": [{"from": "step", "to": "sign"}, {"from": "sign", "to": "deploy"}],
    });
    f.call("workflow_save", json!({"workflow": workflow}));
    let started = f.call("workflow_start", json!({"workflow_id": "flow"}));
    // Without a task, the step runs in the user's checkout, which it may only read.
    assert_eq!(succeeded(&f, "step"), "cache plain read temp");
    let run = started["run_id"].as_str().unwrap();
    f.cli_ok(&["workflow", "approve", run, "sign", "--role", "owner"]);
    assert_eq!(succeeded(&f, "deploy"), EVERYTHING);
}

#[test]
fn a_custom_runtime_is_confined_only_if_it_asks_and_notify_never_is() {
    for (key, expected) in [("sandbox = true", ALLOWED), ("", EVERYTHING)] {
        let Some(f) = project() else { return };
        let notify = operation("tell", &probe("notify"));
        f.configure(&format!(
            "{}{key}\n{notify}[team]\nnotify = \"tell\"\n",
            runtime(&probe("agent"))
        ));
        f.cli_ok(&["run"]);
        assert_eq!(succeeded(&f, "agent"), expected);
        assert_eq!(succeeded(&f, "notify"), EVERYTHING);
        assert!(f.files("feat/d").contains(&"a.txt".to_owned()));
    }
}

#[test]
fn terminals_shared_memory_and_the_standard_streams_work() {
    let Some(f) = project() else { return };
    let script = "set -e; exec 3<>/dev/ptmx; echo > /dev/stdout; echo > /dev/stderr; \
                  test ! -d /dev/shm || rm \"$(mktemp /dev/shm/XXXXXX)\"";
    f.configure(&check(script));
    f.cli_ok(&["check"]);
}
