//! What the run and the report say about an agent that ran without the sandbox.

use super::*;

/// Runs the DAG, and returns the report after asserting that it and the run both contain `part`.
#[track_caller]
fn run_and_expect(f: &Fixture, part: &str) -> String {
    let run = printed(f.cli(&["run", "--attempts", "1"]));
    let report = f.cli_ok(&["dag", "report"]);
    assert_eq!(
        (run.matches(part).count(), report.matches(part).count()),
        (1, 1),
        "{run}\n{report}"
    );
    report
}

fn only_task_a(script: &str) -> String {
    runtime(&format!("if [ $AGENTFLOW_TASK_ID = a ]; then {script}; fi"))
}

#[test]
fn a_commit_on_another_branch_is_named_with_the_way_back() {
    let commit = "commit -q --allow-empty -m stray";
    for (script, branch, deed) in [
        (
            format!("git checkout -q other; git {commit}"),
            "other",
            "committed on the branch other",
        ),
        (
            format!("git {commit}; git branch -f other HEAD"),
            "other",
            "committed on the branch other",
        ),
        (
            format!("git -C $D/repo {commit}"),
            "main",
            "committed on the branch main",
        ),
        (
            format!("git {commit}; git push -q origin HEAD:other"),
            "origin/other",
            "pushed to the branch origin/other",
        ),
    ] {
        let Some(f) = project() else { return };
        f.configure(&only_task_a(&script));
        f.git(&["branch", "other"]);
        f.git(&["clone", "-q", "--bare", ".", "../origin"]);
        f.git(&[
            "remote",
            "add",
            "--fetch",
            "origin",
            f.dir.join("origin").to_str().unwrap(),
        ]);
        let before = f.git(&["rev-parse", branch]);
        let report = run_and_expect(&f, deed);
        assert_ne!(f.git(&["rev-parse", branch]), before);
        follow_advice(&f, &report, deed);
        assert_eq!(f.git(&["rev-parse", branch]), before, "{script}");
    }
}

#[test]
fn a_lost_stash_entry_is_named_with_the_way_back() {
    let Some(f) = project() else { return };
    f.configure(&only_task_a("git stash -q; git stash pop -q"));
    f.write(&f.repo, &[("README.md", "half done\n")]);
    f.git(&["stash", "-q"]);
    let before = f.git(&["stash", "list", "--format=%H %gs"]);
    let report = run_and_expect(&f, "your stash lost");
    follow_advice(&f, &report, "To get it back");
    assert_eq!(f.git(&["stash", "list", "--format=%H %gs"]), before);
}

#[test]
fn a_changed_setting_or_hook_is_named_with_the_way_back() {
    for (script, part) in [
        (
            "git config user.name 'AI Agent'",
            "the git setting user.name",
        ),
        (
            "git config --global user.name 'AI Agent'",
            "the git setting user.name",
        ),
        (
            "git config core.hooksPath /dev/null",
            "the git setting core.hooksPath",
        ),
        (
            "echo x > $D/repo/.git/hooks/pre-push",
            "hooks/pre-push was added",
        ),
    ] {
        let Some(f) = project() else { return };
        f.configure(&only_task_a(script));
        let state = || {
            let mut settings: Vec<_> = f
                .git(&["config", "--list"])
                .lines()
                .map(String::from)
                .collect();
            settings.sort();
            (settings, hook_path(&f, "pre-push").exists())
        };
        let before = state();
        let report = run_and_expect(&f, part);
        follow_advice(&f, &report, part);
        assert_eq!(state(), before, "{script}");
    }
}

#[test]
fn what_agentflow_other_jobs_and_the_user_do_meanwhile_raises_no_alarm() {
    let Some(f) = world() else { return };
    f.make_project(&[task("a", &[]), task("b", &[]), task("c", &["b"])]);
    // Task `a` works from before the setup of `c` until `c` has landed and the user has committed.
    let worker = "git commit -q --allow-empty -m $AGENTFLOW_TASK_ID; case $AGENTFLOW_TASK_ID in\n\
                  a) touch $D/started; until [ -e $D/finished ]; do sleep 0.05; done;;\n\
                  b) until [ -e $D/started ]; do sleep 0.05; done; echo x >> README.md; git stash -q; git stash pop -q;;\n\
                  esac";
    f.configure(
        &(runtime(worker) + &setup("test $AGENTFLOW_TASK_ID != c || git config blame.date short")),
    );
    let run = std::thread::scope(|scope| {
        let run = scope.spawn(|| f.cli(&["run", "--jobs", "2"]));
        wait_until("c has landed", || {
            run.is_finished() || f.state("c") == "done"
        });
        f.commit(&f.repo, &[("user.txt", "x")]);
        f.write(&f.dir, &[("finished", "")]);
        run.join().unwrap()
    });
    assert_eq!(run.code, 0, "{run:?}");
    assert_eq!(f.git(&["config", "blame.date"]), "short");
    let text = printed(run) + &f.cli_ok(&["dag", "report"]);
    assert!(
        !text.contains("To undo") && !text.contains("stash"),
        "{text}"
    );
}
