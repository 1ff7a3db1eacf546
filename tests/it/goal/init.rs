//! `agentflow init`.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use super::*;

/// Creates a repository with a Makefile, on a machine where only `agents` are installed.
fn repository(agents: &[&str]) -> Fixture {
    let f = Fixture::new();
    f.make_repo();
    f.commit(&f.repo, &[("Makefile", "test:\n\ttest ! -e RED\n")]);
    let bin = f.dir.join("bin");
    // The fake `make` needs no other program.
    f.write(
        &bin,
        &[(
            "make",
            "#!/bin/sh\ntest ! -e RED || { echo it is red; exit 1; }\n",
        )],
    );
    agents
        .iter()
        .for_each(|name| f.write(&bin, &[(name, "#!/bin/sh\n")]));
    for entry in fs::read_dir(&bin).unwrap() {
        fs::set_permissions(entry.unwrap().path(), fs::Permissions::from_mode(0o755)).unwrap();
    }
    symlink(which::which("git").unwrap(), bin.join("git")).unwrap();
    f
}

fn init(f: &Fixture, flags: &[&str]) -> Command {
    let mut command = f.command(&[&["init"], flags].concat());
    command.env("PATH", f.dir.join("bin"));
    command
}

fn is_trusted(f: &Fixture) -> bool {
    f.snapshot().iter().any(|row| row.starts_with("trust"))
}

#[test]
fn init_sets_a_repository_up_and_a_second_run_changes_nothing() {
    let f = repository(&["qwen", "codex"]);
    assert!(f.cli(&["status"]).stderr.contains("`agentflow init`"));
    let first = Run::of(&mut init(&f, &["--yes"])).ok();
    assert!(is_trusted(&f));
    assert_eq!(
        column(
            &f.call("worker_list", json!({"namespace_id": "repo"}))["workers"],
            "id"
        ),
        ["dev"]
    );

    let state = || {
        // The second run starts the checks again, which advances a counter of processes.
        let mut rows = f.snapshot();
        rows.retain(|row| !row.starts_with("sqlite_sequence"));
        (
            rows,
            fs::read_to_string(f.repo.join("agentflow.toml")).unwrap(),
        )
    };
    let before = state();
    let second = Run::of(&mut init(&f, &["--runtime", "qwen"])).ok();
    assert_eq!(state(), before);
    let said = format!("{first}\n--- again ---\n{second}").replace(f.dir.to_str().unwrap(), "…");
    insta::assert_snapshot!(
        regex_lite::Regex::new(r"\b[0-9a-f]{7,40}\b|[\d.]+ ?m?s\b")
            .unwrap()
            .replace_all(&said, "…")
    );
}

#[test]
fn nothing_changes_without_consent_or_with_an_unknown_agent() {
    let f = repository(&["claude"]);
    for flags in [&[][..], &["--yes", "--runtime", "emacs"]] {
        assert_eq!(Run::of(&mut init(&f, flags)).code, 1);
        assert_eq!(
            (
                f.git(&["status", "--porcelain"]),
                &f.call("namespace_list", json!({}))["total"]
            ),
            (String::new(), &json!(0))
        );
    }
}

#[test]
fn init_overwrites_nothing_and_trusts_only_what_it_wrote() {
    let f = repository(&["claude"]);
    let theirs = [
        ("agentflow.toml", "[operations.x]\nrun = [\"x\"]\n"),
        (".claude/agentflow-git.md", "mine\n"),
    ];
    f.commit(&f.repo, &theirs);
    assert!(
        Run::of(&mut init(&f, &["--yes"]))
            .ok()
            .contains("agentflow trust")
    );
    assert_eq!(
        (f.git(&["status", "--porcelain"]), is_trusted(&f)),
        (String::new(), false)
    );

    f.git(&["rm", "-q", "agentflow.toml"]);
    f.commit(
        &f.repo,
        &[(".agentflow/trees/worker-default.json", "{\"unseen\": 1}")],
    );
    Run::of(&mut init(&f, &["--yes"])).ok();
    assert!(is_trusted(&f) && !f.snapshot().concat().contains("unseen"));
}

#[test]
fn an_agents_shell_trusts_nothing() {
    let f = repository(&["claude"]);
    assert!(
        Run::of(init(&f, &["--yes"]).env("CODEX_THREAD_ID", "1"))
            .ok()
            .contains("agentflow trust")
    );
    assert!(f.repo.join("agentflow.toml").exists() && !is_trusted(&f));
}

#[test]
fn failing_checks_give_exit_code_3_and_every_check_is_run() {
    let f = repository(&[]);
    f.commit(&f.repo, &[("RED", "")]);
    let run = Run::of(&mut init(&f, &["--yes"]));
    assert_eq!(run.code, 3);
    for part in ["it is red", "`agentflow check`", "No agent is on PATH"] {
        assert!(run.stdout.contains(part), "{run:?}");
    }

    f.configure(
        "[operations.test]\nrun = ['make', 'test']\n[operations.lint]\nrun = ['git', 'status']\n\
         [review]\nchecks = ['test', 'lint']\n",
    );
    let run = Run::of(&mut init(&f, &[]));
    assert_eq!(run.code, 3);
    assert!(run.stdout.contains("failed  test") && run.stdout.contains("passed  lint"));
    assert!(run.stdout.contains("is already committed"), "{run:?}");
}

#[test]
fn init_is_not_ready_unless_tests_have_run() {
    for (makefile, advice) in [
        ("test:\n\techo soon\n", "ran no tests"),
        ("test:\n\t./run-tests\n", ".PHONY"),
        ("all:\n", "No tests were found"),
    ] {
        let f = repository(&["claude"]);
        f.commit(&f.repo, &[("Makefile", makefile), ("test/a.c", "")]);
        let said = Run::of(&mut init(&f, &["--yes"])).ok();
        assert!(said.contains(advice) && !said.contains("Ready."), "{said}");
    }
}

const CI: (&str, &str) = (
    ".gitlab-ci.yml",
    "all:\n  script:\n    - make test\n    - sh lint.sh\n",
);

#[test]
fn refresh_applies_its_diff_only_with_consent() {
    let f = repository(&["claude"]);
    Run::of(&mut init(&f, &["--yes", "--no-agent"])).ok();
    let read = || fs::read_to_string(f.repo.join("agentflow.toml")).unwrap();
    let edited = read().replace("[review]\n", "# Mine.\n[review]\nretries = 0\n");
    f.configure(&edited);
    f.commit(&f.repo, &[CI]);

    let unasked = Run::of(&mut init(&f, &["--refresh"]));
    assert!(
        unasked.stdout.contains("\n+    \"sh lint.sh\",\n"),
        "{unasked:?}"
    );
    assert_eq!((unasked.code, read()), (1, edited));

    let said = Run::of(&mut init(&f, &["--refresh", "--yes"])).ok();
    assert!(said.contains("CI runs it:\n  sh lint.sh\n") && said.contains("Ready."));
    assert!(read().contains("# Mine.\n[review]\nretries = 0\n"));
    let again = Run::of(&mut init(&f, &["--refresh"])).ok();
    assert!(
        again.contains("up to date") && again.contains("Ready."),
        "{again}"
    );
}

#[test]
fn refresh_does_not_trust_the_parts_of_a_file_that_it_did_not_show() {
    let f = repository(&["claude"]);
    let theirs = ("agentflow.toml", "[operations.x]\nrun = [\"x\"]\n");
    f.commit(&f.repo, &[theirs, CI]);
    let said = Run::of(&mut init(&f, &["--refresh", "--yes"])).ok();
    assert!(
        said.contains("`agentflow trust`") && !is_trusted(&f),
        "{said}"
    );
}
