//! What agents are told and given. `tests/hosts` checks what the real programs make of it.

use std::io::Write;
use std::process::Stdio;

use super::*;

/// Runs one worker as `claude`, and returns its arguments, its briefing and the wrapper's settings.
fn launch_claude(f: &Fixture, config: &str) -> [String; 3] {
    let script = "printf '%s\\n' \"$@\" > $D/args; cat > $D/briefing; echo \"$AGENTFLOW_CONFINE\" > $D/wrapper; exit 1";
    let run = f.script("claude", script);
    f.configure(&format!("{config}[execution]\nenabled = true\n[runtimes.claude]\nenabled = true\nrun = {run}\nallow = [\"npm install *\"]\n"));
    f.cli(&["run", "--attempts=1", "--jobs=1", "--retry"]);
    ["args", "briefing", "wrapper"].map(|name| fs::read_to_string(f.dir.join(name)).unwrap())
}

#[test]
fn the_mode_decides_between_a_full_shell_and_a_list() {
    for (mode, has_shell) in [("on", true), ("external", true), ("off", false)] {
        let Some(f) = project() else { return };
        let config = format!(
            "[sandbox]\nmode = \"{mode}\"\n[review]\nformat = [\"fmt\"]\n[operations.fmt]\nrun = [\"tidy\"]\n"
        );
        let [args, briefing, _] = launch_claude(&f, &config);
        assert_eq!(args.contains("--permit-tool"), has_shell, "{mode}");
        assert_eq!(
            briefing.contains("You may run any command"),
            has_shell,
            "{mode}"
        );
        assert_eq!(briefing.contains("add dependencies"), has_shell, "{mode}");
        for rule in ["Bash(tidy *)", "Bash(npm install *)"] {
            assert_eq!(args.contains(rule), !has_shell, "{mode}: {args}");
        }
    }
}

#[test]
fn claudes_file_tools_keep_to_the_policy() {
    let Some(f) = world() else { return };
    f.make_project(&[task("a", &[])]);
    let [args, _, wrapper] = launch_claude(&f, "");
    let worktree = PathBuf::from(
        args.lines()
            .skip_while(|arg| *arg != "--add-dir")
            .nth(1)
            .unwrap(),
    );
    std::os::unix::fs::symlink(f.home.join(".ssh/id"), worktree.join("key")).unwrap();
    std::os::unix::fs::symlink(f.home.join("new"), worktree.join("dangling")).unwrap();
    let checkout = f.repo.to_str().unwrap();
    for (tool, path, expected) in [
        ("Write", "new/file", "allow"),
        ("Write", "/tmp/file", "allow"),
        ("Read", &format!("{checkout}/README.md"), "allow"),
        ("Grep", "", "allow"),
        (
            "Read",
            "~/.claude/projects/p/s/tool-results/long.txt",
            "allow",
        ),
        ("Edit", &format!("{checkout}/README.md"), "deny"),
        ("Write", "../other/file", "deny"),
        ("Write", "missing/../../other/file", "deny"),
        ("Write", "dangling", "deny"),
        ("Read", "key", "deny"),
        ("Read", "~/.ssh/id", "deny"),
        ("Read", "~/.claude/.credentials.json", "deny"),
        ("Read", "/proc/self/environ", "deny"),
        ("Grep", checkout, "deny"),
    ] {
        let event = json!({
            "hook_event_name": "PreToolUse",
            "cwd": worktree,
            "transcript_path": f.home.join(".claude/projects/p/s.jsonl"),
            "tool_name": tool,
            "tool_input": {"file_path": path},
        });
        let mut hook = f.command(&["--permit-tool"]);
        hook.env("AGENTFLOW_CONFINE", &wrapper)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut hook = hook.spawn().unwrap();
        write!(hook.stdin.take().unwrap(), "{event}").unwrap();
        let answer: Value =
            serde_json::from_slice(&hook.wait_with_output().unwrap().stdout).unwrap();
        assert_eq!(
            answer["hookSpecificOutput"]["permissionDecision"], expected,
            "{tool} {path}"
        );
    }
}

#[test]
fn a_known_acp_agent_keeps_its_own_state_and_login_and_no_other() {
    let Some(mut f) = project() else { return };
    f.write(
        &f.home,
        &[(".gemini/oauth_creds.json", "x"), (".codex/auth.json", "x")],
    );
    let own = "cat ~/.gemini/oauth_creds.json && touch ~/.gemini/new && test $GEMINI_API_KEY \
               && ! cat ~/.codex/auth.json && test -z \"$OPENAI_API_KEY\" || exit";
    executable(
        &f.dir.join("bin/gemini"),
        &format!("{own}\n{}", probe("agent")),
    );
    let path = format!("{}/bin:{}", f.dir.display(), std::env::var("PATH").unwrap());
    f.env.extend([
        ("PATH", path),
        ("GEMINI_API_KEY", "x".into()),
        ("OPENAI_API_KEY", "x".into()),
    ]);
    f.configure("[execution]\nenabled = true\n[runtimes.gemini]\nenabled = true\n");
    f.cli(&["run", "--attempts=1", "--jobs=1"]);
    assert_eq!(succeeded(&f, "agent"), ALLOWED);
}

#[test]
fn an_acp_agent_never_gets_the_users_token_for_the_forge() {
    for config in ["", "[worktree]\nenv = { GITHUB_TOKEN = \"for-tests\" }\n"] {
        let Some(mut f) = project() else { return };
        executable(&f.dir.join("bin/copilot"), "env > $D/tmp/variables");
        let path = format!("{}/bin:{}", f.dir.display(), std::env::var("PATH").unwrap());
        f.env.push(("PATH", path));
        f.configure(&format!(
            "{config}[execution]\nenabled = true\n[runtimes.copilot]\nenabled = true\n"
        ));
        f.cli(&["run", "--attempts=1", "--jobs=1"]);
        let variables = fs::read_to_string(f.dir.join("tmp/variables")).unwrap();
        assert!(variables.contains("PLAIN=plain"), "{variables}");
        assert!(!variables.contains("made-up"), "{variables}");
    }
}

/// A worker that notes the host settings that it finds, and then runs `script`.
fn noting_settings(script: &str) -> String {
    let note = "cat .claude/settings.json .claude/settings.local.json .codex/config.toml > $D/seen-$AGENTFLOW_TASK_ID";
    runtime(&format!("{note}\n{script}"))
}

#[test]
fn an_agent_gets_the_bases_host_settings_and_the_branch_keeps_its_own() {
    let Some(f) = world() else { return };
    f.commit(
        &f.repo,
        &[
            (".claude/settings.json", "base\n"),
            (".gitignore", "*.local.json\n"),
        ],
    );
    f.write(&f.repo, &[(".claude/settings.local.json", "user\n")]);
    f.make_project(&[task("a", &[]), task("b", &["a"]), task("c", &["b"])]);
    let script = "case $AGENTFLOW_TASK_ID in\n\
        a) echo a > .claude/settings.json; mkdir other; echo a > other/config.toml; ln -s other .codex;;\n\
        c) echo c > .claude/settings.json;;\nesac";
    f.configure(
        &(noting_settings(script) + "[worktree]\ncopy = [\".claude/settings.local.json\"]\n"),
    );
    f.cli_ok(&["run"]);
    for task_id in ["a", "b", "c"] {
        assert_eq!(
            fs::read_to_string(f.dir.join(format!("seen-{task_id}"))).unwrap(),
            "base\nuser\n"
        );
    }
    let versions = f.git(&[
        "log",
        "--no-merges",
        "--format=%s",
        "main..feat/d",
        "--",
        ".claude",
        ".codex",
    ]);
    assert!(
        versions.contains("task=a") && !versions.contains("task=b"),
        "{versions}"
    );
    assert_eq!(
        f.git(&["show", "feat/d:.claude/settings.json", "feat/d:.codex"]),
        "c\nother"
    );
}

#[test]
fn host_settings_that_were_set_aside_come_back_after_a_crash() {
    let Some(f) = world() else { return };
    f.make_project(&[task("a", &[]), task("b", &["a"])]);
    let script = "if [ $AGENTFLOW_TASK_ID = a ]; then mkdir .claude; echo a > .claude/settings.json\n\
                  elif mkdir $D/killed; then kill -9 $PPID; exit; fi";
    f.configure(&noting_settings(script));
    assert_eq!(f.cli(&["run"]).code, -1);
    f.cli_ok(&["run"]);
    assert_eq!(fs::read_to_string(f.dir.join("seen-b")).unwrap(), "");
    assert_eq!(f.git(&["show", "feat/d:.claude/settings.json"]), "a");
}

#[test]
fn an_invalid_sandbox_table_is_refused() {
    let Some(f) = project() else { return };
    for (line, part) in [
        ("mode = \"of\"", "external"),
        ("write = [\"\"]", "names nothing"),
        ("hide = [\"$HOME/private\"]", "not expanded"),
        ("write = [\"~dev/cache\"]", "~/"),
        ("env = [\"A=1\"]", "name"),
    ] {
        f.write(
            &f.repo,
            &[("agentflow.toml", &format!("[sandbox]\n{line}\n"))],
        );
        let run = f.cli(&["trust", "--yes"]);
        assert!(
            run.code == 1 && run.stderr.contains("line 2") && run.stderr.contains(part),
            "{run:?}"
        );
    }
}
