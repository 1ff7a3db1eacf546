//! What the runner does with `[review]` and `[worktree]`, and what it says about the checks.

use std::os::unix::fs::PermissionsExt;

use super::*;

#[test]
fn the_runner_formats_the_work_before_it_commits() {
    let config = "[operations.fmt]\nrun = ['sh', '-c', 'echo formatted > a.txt']\n\
                  [review]\nformat = ['fmt']\n";
    let f = project_with(config, &[task("a", &[])], WRITE, PASS);
    f.cli_ok(&["run"]);
    assert_eq!(f.git(&["show", "feat/d:a.txt"]), "formatted");
}

#[test]
fn run_and_merge_say_when_there_are_no_checks() {
    let f = project(&[task("a", &[])], WRITE, PASS);
    for args in [&["run"][..], &["dag", "merge", "--json"]] {
        let run = f.cli(args);
        assert!(
            run.code == 0 && (run.stdout.clone() + &run.stderr).contains("has no checks"),
            "{run:?}"
        );
    }
}

#[test]
fn the_report_and_merge_name_flaky_checks_and_what_is_not_checked() {
    let config = "[operations.unit]\nrun = ['sh', '-c', '! mkdir ~/failed-once']\n\
                  [review]\nchecks = ['unit']\nnot_checked = ['the Windows job']\n";
    let f = project_with(config, &[task("a", &[])], WRITE, PASS);
    assert!(!f.cli_ok(&["run"]).contains("no checks"));
    for args in [["dag", "report"], ["dag", "merge"]] {
        let said = f.cli_ok(&args);
        for part in ["flaky", "unit", "the Windows job"] {
            assert!(said.contains(part), "{said}");
        }
    }
}

#[test]
fn the_worktrees_settings_cannot_replace_an_agent_cli_or_notify() {
    let f = Fixture::with_project(&[task("a", &[]), task("b", &["a"])]);
    let record = |name: &str| format!("echo \"$MODE $CARGO_TARGET_DIR $PATH\" > ~/{name}; exit 1");
    f.write(
        &f.dir,
        &[("claude", &format!("#!/bin/sh\n{}", record("claude")))],
    );
    fs::set_permissions(f.dir.join("claude"), fs::Permissions::from_mode(0o755)).unwrap();
    f.configure(&format!(
        "[execution]\nenabled = true\n[worktree]\npath = ['tools']\nenv = {{ MODE = 'on' }}\n\
         [runtimes.claude]\nenabled = true\nrun = [{:?}]\n\
         [runtimes.custom]\nenabled = true\nrun = {}\n\
         [operations.tell]\nrun = {}\n[team]\nnotify = 'tell'\n",
        f.dir.join("claude"),
        f.script("custom", &record("custom")),
        f.script("tell", &record("tell")),
    ));
    for runtime in ["claude", "custom"] {
        let args = [
            "run",
            "--retry",
            "--attempts",
            "1",
            "--wait-out",
            "0",
            "--runtime",
            runtime,
        ];
        Run::of(f.command(&args).env("CARGO_TARGET_DIR", "/shared"));
    }
    let seen = |name: &str| fs::read_to_string(f.home.join(name)).unwrap();
    let path = std::env::var("PATH").unwrap();
    assert_eq!(seen("tell"), format!(" /shared {path}\n"));
    let claude = seen("claude");
    assert!(claude.starts_with(" /") && claude.ends_with(&format!("/target {path}\n")));
    let custom = seen("custom");
    assert!(custom.starts_with("on /") && custom.contains(&format!("/target {path}:")));
    assert!(custom.ends_with("/tools\n"), "{custom}");
}
