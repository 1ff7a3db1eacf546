//! `agentflow --confine`, through which an agent CLI runs its shell commands.

use std::process::Command;

use super::*;

/// Returns the wrapper's command for `script`, under a policy that lets it write `work`.
fn wrapped(f: &Fixture, script: &str) -> Command {
    let path = |name: &str| f.dir.join(name).to_string_lossy().into_owned();
    fs::create_dir_all(path("work")).unwrap();
    let settings = json!({
        "policy": {
            "files": {path("work"): "write", path("home/.ssh"): "hidden"},
            "variables": {"withholds_secrets": true, "passed": [], "set": {}},
        },
        "shell": "sh",
    });
    let mut command = f.command(&["--confine", script]);
    command
        .env("AGENTFLOW_CONFINE", settings.to_string())
        .current_dir(path("work"));
    command
}

#[test]
fn the_wrapper_runs_one_command_under_its_policy_and_opens_no_database() {
    let Some(f) = world() else { return };
    let script = "touch own; touch ~/stray; cat ~/.ssh/id; echo \"$PLAIN,$GITHUB_TOKEN,$AGENTFLOW_CONFINED\"; exit 7";
    let run = Run::of(&mut wrapped(&f, script));
    assert_eq!((run.code, &*run.stdout), (7, "plain,,1\n"), "{run:?}");
    assert!(f.dir.join("work/own").exists());
    assert!(!f.home.join("stray").exists() && !f.db.exists());
}

#[test]
fn the_wrapper_runs_nothing_unless_it_can_apply_a_policy() {
    let Some(f) = world() else { return };
    let breakages: &[fn(&mut Command) -> &mut Command] = &[
        |command| command.env_remove("AGENTFLOW_CONFINE"),
        |command| command.env("AGENTFLOW_CONFINE", "{}"),
        #[cfg(target_os = "linux")]
        without_landlock,
    ];
    for breakage in breakages {
        let run = Run::of(breakage(
            wrapped(&f, "echo ran").env("AGENTFLOW_SANDBOX", "off"),
        ));
        assert!(
            run.code == 2 && run.stdout.is_empty() && run.stderr.contains("sandbox"),
            "{run:?}"
        );
    }
}
