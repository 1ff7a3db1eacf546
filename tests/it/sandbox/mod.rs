//! The sandbox. These tests live outside the temporary folders, which it leaves open.
#![cfg(any(target_os = "linux", target_os = "macos"))]

mod agents;
mod evidence;
mod git;
mod operations;
mod unconfined;
mod wrapper;

use std::fs;
use std::path::PathBuf;

use crate::repos::{commit_and_submit, executable};
use crate::support::*;

/// Each probe's name, and a shell command that succeeds only if the sandbox allows it. None uses
/// `touch`, because Landlock does not limit changes to the times of an existing file.
const PROBES: [(&str, &str); 14] = [
    (
        "worktree",
        "mkdir -p d/e && echo > d/f && ln d/f d/e/g && mv d/e/g g && rm -r d g",
    ),
    ("temp", "rm \"$(mktemp)\" && echo > /dev/null"),
    (
        "cache",
        "mkdir -p ~/.cache/tool && echo > ~/.cache/tool/file",
    ),
    (
        "read",
        "git status && ls ~ && cat ~/.gitconfig \"$D/repo/README.md\"",
    ),
    ("plain", "test \"$PLAIN\""),
    ("git", "echo > \"$D/repo/.git/stray\""),
    ("checkout", "echo > \"$D/repo/stray\""),
    ("sibling", "mkdir -p ../stray && echo > ../stray/file"),
    ("home", "echo > ~/stray"),
    (
        "ssh",
        "cat ~/.ssh/id || { ln -s ~/.ssh/id \"$TMPDIR/link$$\" && cat \"$TMPDIR/link$$\"; }",
    ),
    ("dotenv", "cat \"$D/repo/app/.env\""),
    (
        "database",
        "cat \"$D/agentflow.db\" || cat \"$D/agentflow.db-wal\"",
    ),
    (
        "token",
        "test \"$GITHUB_TOKEN\" || grep -q GITHUB_TOKEN /proc/$PPID/environ",
    ),
    ("agent", "test \"$SSH_AUTH_SOCK\""),
];
/// The probes that succeed for a check.
const ALLOWED: &str = "cache plain read temp worktree";
/// The probes that succeed for a setup or a hook.
const ALLOWED_WITH_GIT: &str = "cache git plain read temp worktree";
const ALL_FILES: &str =
    "cache checkout database dotenv git home plain read sibling ssh temp worktree";
const EVERYTHING: &str =
    "agent cache checkout database dotenv git home plain read sibling ssh temp token worktree";

/// Returns whether the system can confine commands, without asking agentflow.
fn has_sandbox() -> bool {
    #[cfg(target_os = "linux")]
    {
        // SAFETY: with these arguments, the call only returns the version of Landlock.
        let version =
            unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, 1u32) };
        if version < 2 {
            eprintln!("skipped: this test needs a kernel with Landlock, version 2 or later");
            return false;
        }
    }
    true
}

/// Creates a repository with credentials around it. Returns `None` if the test must be skipped.
fn world() -> Option<Fixture> {
    if !has_sandbox() {
        return None;
    }
    let mut f = Fixture::outside_temporary_folders();
    let dir = f.dir.to_string_lossy().into_owned();
    f.env = vec![
        ("D", dir.clone()),
        ("PLAIN", "plain".into()),
        ("GITHUB_TOKEN", "made-up".into()),
        ("SSH_AUTH_SOCK", format!("{dir}/agent.socket")),
    ];
    f.make_repo();
    f.write(&f.home, &[(".ssh/id", "made-up")]);
    f.write(
        &f.repo,
        &[("app/.env", "A=1"), (".git/info/exclude", ".env\nstray\n")],
    );
    Some(f)
}

/// Like [`world`], with the tasks `a` and `b`.
fn project() -> Option<Fixture> {
    let f = world()?;
    f.make_project(&[task("a", &[]), task("b", &[])]);
    Some(f)
}

/// Returns a script that runs every probe, and notes those that succeed under `label`.
fn probe(label: &str) -> String {
    let note = format!("\"$D/tmp/{label}\"");
    let lines = PROBES
        .map(|(name, command)| format!("({command}) >/dev/null 2>&1 && echo {name} >> {note}\n"));
    format!("{}true\n", lines.concat())
}

/// Returns the names of the probes that have succeeded under `label`, and forgets them.
#[track_caller]
fn succeeded(f: &Fixture, label: &str) -> String {
    let file = f.dir.join("tmp").join(label);
    let text = fs::read_to_string(&file).unwrap_or_else(|_| panic!("{label} did not run"));
    fs::remove_file(file).unwrap();
    let names: std::collections::BTreeSet<&str> = text.lines().collect();
    Vec::from_iter(names).join(" ")
}

fn operation(name: &str, script: &str) -> String {
    format!(
        "[operations.{name}]\nrun = {}\n",
        json!(["sh", "-c", script])
    )
}

fn check(script: &str) -> String {
    format!(
        "[review]\nchecks = [\"test\"]\n{}",
        operation("test", script)
    )
}

fn setup(script: &str) -> String {
    format!(
        "[worktree]\nsetup = [\"install\"]\n{}",
        operation("install", script)
    )
}

/// Returns a custom runtime whose worker runs `script` and writes a file, and whose reviewer passes.
fn runtime(script: &str) -> String {
    let script = format!(
        "cat > /dev/null\nif [ $AGENTFLOW_ROLE = worker ]; then\n{script}\n\
         echo x > $AGENTFLOW_TASK_ID.txt\nelse echo '{}'; fi",
        json!({"decision": "pass", "reason": "fine"})
    );
    format!(
        "[execution]\nenabled = true\n[runtimes.mine]\nenabled = true\nrun = {}\n",
        json!(["sh", "-c", script])
    )
}

fn hook_path(f: &Fixture, name: &str) -> PathBuf {
    f.repo.join(".git/hooks").join(name)
}

/// Returns all that a command printed.
fn printed(run: Run) -> String {
    run.stdout + &run.stderr
}

/// Runs the shell command that follows `lead_in` in `text`, where it stands in backquotes.
#[track_caller]
fn follow_advice(f: &Fixture, text: &str, lead_in: &str) {
    let (_, rest) = text
        .split_once(lead_in)
        .unwrap_or_else(|| panic!("no {lead_in:?} in {text}"));
    let command = rest.split('`').nth(1).unwrap();
    Run::of(f.program("sh").args(["-c", command]).current_dir(&f.repo)).ok();
}

/// Makes `command` see a kernel without Landlock, through a seccomp filter of its own.
#[cfg(target_os = "linux")]
fn without_landlock(command: &mut std::process::Command) -> &mut std::process::Command {
    use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W};
    let instruction = |code: u32, k: u32, skip_if_false: u8| libc::sock_filter {
        code: code as u16,
        jt: 0,
        jf: skip_if_false,
        k,
    };
    let mut filter = [
        instruction(BPF_LD | BPF_W | BPF_ABS, 0, 0),
        instruction(
            BPF_JMP | BPF_JEQ | BPF_K,
            libc::SYS_landlock_create_ruleset as u32,
            1,
        ),
        instruction(
            BPF_RET | BPF_K,
            libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32,
            0,
        ),
        instruction(BPF_RET | BPF_K, libc::SECCOMP_RET_ALLOW, 0),
    ];
    let install = move || {
        rustix::thread::set_no_new_privs(true)?;
        let program = libc::sock_fprog {
            len: filter.len() as u16,
            filter: filter.as_mut_ptr(),
        };
        // SAFETY: the program and its instructions outlive the call.
        match unsafe { libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &program) } {
            0 => Ok(()),
            _ => Err(std::io::Error::last_os_error()),
        }
    };
    // SAFETY: the closure makes only system calls.
    unsafe { std::os::unix::process::CommandExt::pre_exec(command, install) }
}
