//! Lock files of git processes that were killed, and of those that are still running.

use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Child;

use rustix::process::{Pid, Signal, kill_process_group};

use super::*;

/// Starts a real `git commit --all` that keeps the index of `checkout` locked until the returned
/// file is created.
fn stalled_commit(f: &Fixture, checkout: &Path) -> (Child, PathBuf) {
    let editor = f.dir.join("editor");
    let open = f.dir.join("open");
    let release = f.dir.join("release");
    executable(
        &editor,
        "cd ~/.. && touch open; while test -e open && ! test -e release; do sleep 0.1; done; exit 1",
    );
    let mut git = f.program("git");
    git.args(["commit", "--all", "--allow-empty"])
        .env("GIT_EDITOR", &editor)
        .current_dir(checkout);
    let child = git
        .process_group(0)
        .stderr(std::process::Stdio::null())
        .spawn()
        .unwrap();
    wait_until("the editor is open", || open.exists());
    (child, release)
}

fn kill_a_commit(f: &Fixture, checkout: &Path) -> PathBuf {
    let (mut git, _) = stalled_commit(f, checkout);
    kill_process_group(Pid::from_child(&git), Signal::KILL).unwrap();
    git.wait().unwrap();
    let lock = checkout.join(f.git_in(checkout, &["rev-parse", "--git-path", "index.lock"]));
    assert!(lock.exists());
    lock
}

#[test]
fn a_killed_commit_in_a_task_worktree_needs_no_person() {
    let f = Fixture::with_project(&two_tasks());
    let claim = json!({"agent_id": "w", "task_id": "a"});
    let worktree = PathBuf::from(
        f.call("task_claim", claim.clone())["worktree_path"]
            .as_str()
            .unwrap(),
    );
    kill_a_commit(&f, &worktree);
    f.call("task_claim", claim);
    f.commit(&worktree, &[("a.txt", "a")]);
}

#[test]
fn a_git_process_outside_any_checkout_only_delays_the_cleanup() {
    let f = Fixture::with_project(&two_tasks());
    let claim = json!({"namespace_id": "p", "agent_id": "w", "task_id": "a"});
    let worktree = PathBuf::from(
        f.call("task_claim", claim.clone())["worktree_path"]
            .as_str()
            .unwrap(),
    );
    fs::create_dir(f.dir.join(".git")).unwrap(); // An empty folder does not make a checkout.
    // This git process ends once the claim's log says that the claim is waiting for it.
    let idle = "alias.idle=!while test -d home && ! grep -qs 'waiting for the owner.*pid=' log; \
                do sleep 0.05; done";
    let mut bystander = f.program("git");
    let mut bystander = bystander
        .args(["-c", idle, "idle"])
        .current_dir(&f.dir)
        .spawn()
        .unwrap();
    let lock = kill_a_commit(&f, &worktree);
    let mut server = f.command(&["stdio"]);
    server.env("AGENTFLOW_LOG", "debug");
    server.stderr(fs::File::create(f.dir.join("log")).unwrap());
    Client::start(server).call("task_claim", claim);
    assert!(!lock.exists());
    assert!(
        fs::read_to_string(f.dir.join("log"))
            .unwrap()
            .contains("pid=")
    );
    bystander.wait().unwrap();
}

#[test]
fn locks_on_the_task_branch_the_dag_branch_and_packed_refs_need_no_person() {
    let f = Fixture::with_project(&two_tasks());
    let worktree = f.start("a");
    let task_branch = f.git_in(&worktree, &["symbolic-ref", "HEAD"]);
    let locks = [&task_branch, "refs/heads/feat/d", "packed-refs"]
        .map(|name| f.repo.join(format!(".git/{name}.lock")));
    locks.iter().for_each(|lock| fs::write(lock, "").unwrap());
    f.write(&worktree, &[("a.txt", "a")]);
    f.call("task_transition", commit_and_submit("a"));
    assert_eq!(f.transition("a", "pass")["state"], "done");
    assert!(locks.iter().all(|lock| !lock.exists()));
}

#[test]
fn a_killed_commit_in_the_users_checkout_is_reported_and_left() {
    let f = Fixture::with_project(&[task("a", &[])]);
    f.deliver("a");
    let lock = kill_a_commit(&f, &f.repo);
    f.refused("git", "dag_merge", json!({"dag_id": "d"}))
        .mentions(&[lock.to_str().unwrap()]);
    fs::remove_file(lock).unwrap();
    f.call("dag_merge", json!({"dag_id": "d"}));
}

#[test]
fn the_lock_of_a_running_git_is_never_taken() {
    let f = Fixture::with_project(&two_tasks());
    let worktree = f.start("a");
    let (mut git, release) = stalled_commit(&f, &worktree);
    f.write(&worktree, &[("a.txt", "a")]);
    f.refused("busy", "task_transition", commit_and_submit("a"))
        .mentions(&["index.lock"]);
    fs::write(release, "").unwrap();
    git.wait().unwrap();
    assert_eq!(
        f.call("task_transition", commit_and_submit("a"))["state"],
        "review_pending"
    );
}
