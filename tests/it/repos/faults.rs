//! A full disk, a read-only database folder and a missing git, for a user who is not root.

use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use super::*;

const NOBODY: u32 = 65534;

/// Returns a command for `program`, with the binary's path in `$AGENTFLOW`. Root ignores
/// permissions, so under root the fixture is given to another user, who runs the command.
fn unprivileged(f: &Fixture, program: &str) -> Command {
    f.restart();
    let mut command = f.program(program);
    let mut binary = PathBuf::from(env!("CARGO_BIN_EXE_agentflow"));
    if rustix::process::geteuid().is_root() {
        // That user may not have access to the build folder. `cp` makes the copy, because a file
        // that this process writes could still be open in another test's fork.
        Run::of(f.program("cp").arg(&binary).arg("agentflow")).ok();
        binary = f.dir.join("agentflow");
        Run::of(
            f.program("chown")
                .args(["-R", &format!("{NOBODY}:{NOBODY}"), "."]),
        )
        .ok();
        f.git_in(&f.dir, &["config", "--global", "safe.directory", "*"]);
        command.uid(NOBODY).gid(NOBODY);
    }
    command.env("AGENTFLOW", binary);
    command
}

fn server_after(f: &Fixture, script: &str) -> Client {
    let mut command = unprivileged(f, "sh");
    command.args(["-c", &format!("{script} && exec \"$AGENTFLOW\" stdio")]);
    Client::start(command)
}

/// A server that sees `folder` as a small separate file system with the same content.
struct SmallDisk {
    client: Client,
    folder: PathBuf,
}

impl SmallDisk {
    fn at(f: &Fixture, folder: &Path) -> Option<Self> {
        let mount =
            "cp -a \"$1\" copy && mount -t tmpfs -o size=4m none \"$1\" && cp -a copy/. \"$1\"";
        let isolated = |script: &str| {
            let mut command = unprivileged(f, "unshare");
            command
                .args([
                    "--user",
                    "--map-root-user",
                    "--mount",
                    "sh",
                    "-c",
                    script,
                    "sh",
                ])
                .arg(folder);
            command
        };
        available(
            "user namespaces",
            &mut isolated("mount -t tmpfs none \"$1\""),
        )
        .then_some(())?;
        let mut client = Client::start(isolated(&format!("{mount} && exec \"$AGENTFLOW\" stdio")));
        client.call("namespace_list", json!({}));
        Some(Self {
            client,
            folder: folder.to_owned(),
        })
    }

    fn seen_by_server(&self, path: &Path) -> PathBuf {
        format!("/proc/{}/root{}", self.client.pid(), path.display()).into()
    }

    /// Asserts that the call is refused while the disk is full, and succeeds after space is freed.
    #[track_caller]
    fn survives(&mut self, tool: &str, arguments: Value) -> Value {
        let filler = self.seen_by_server(&self.folder.join("filler"));
        // The owner writes the file, because no other user exists on that file system.
        let mut fill = Command::new("dd");
        if rustix::process::geteuid().is_root() {
            fill.uid(NOBODY).gid(NOBODY);
        }
        assert_ne!(
            Run::of(fill.args([
                "if=/dev/zero",
                "bs=4096",
                &format!("of={}", filler.display())
            ]))
            .code,
            0
        );
        let refusal = self.client.try_call(tool, arguments.clone()).unwrap_err();
        assert_eq!(refusal.mentions(&["space"]).code, "storage", "{refusal:?}");
        fs::remove_file(filler).unwrap();
        self.client.call(tool, arguments)
    }
}

fn in_own_folder(f: &mut Fixture) -> PathBuf {
    let folder = f.dir.join("data");
    fs::create_dir(&folder).unwrap();
    f.db = folder.join("agentflow.db");
    f.make_repo();
    f.make_project(&two_tasks());
    folder
}

#[test]
fn a_full_database_disk_refuses_the_record_and_the_repeat_lands_once() {
    let mut f = Fixture::new();
    let folder = in_own_folder(&mut f);
    f.ready_for_review("a", &[("a.txt", "a")]);
    let Some(mut disk) = SmallDisk::at(&f, &folder) else {
        return;
    };
    assert_eq!(
        disk.survives("task_transition", step("a", "pass"))["state"],
        "done"
    );
    disk.survives(
        "doc_write",
        json!({"namespace_id": "p", "title": "Note", "content": "x".repeat(100_000)}),
    );
    assert_eq!(
        disk.client.call("doc_list", json!({"namespace_id": "p"}))["total"],
        1
    );
    assert_eq!(f.git(&["rev-list", "--count", "main..feat/d"]), "1");
}

#[test]
fn a_full_repository_disk_refuses_each_step_and_loses_nothing() {
    let f = Fixture::with_project(&two_tasks());
    let Some(mut disk) = SmallDisk::at(&f, &f.repo.join(".git")) else {
        return;
    };
    for id in ["a", "b"] {
        let started = disk.survives("task_transition", step(id, "start"));
        f.write(
            started["metadata"]["git.worktree_path"].as_str().unwrap(),
            &[(id, id)],
        );
        disk.survives("task_transition", commit_and_submit(id));
    }
    for id in ["a", "b"] {
        assert_eq!(
            disk.survives("task_transition", step(id, "pass"))["state"],
            "done"
        );
    }
    disk.survives("dag_merge", json!({"namespace_id": "p", "dag_id": "d"}));
    assert_eq!(read(f.repo.join("a")) + &read(f.repo.join("b")), "ab");
}

#[test]
fn a_full_worktree_disk_leaves_no_half_made_worktree() {
    let f = Fixture::with_project(&two_tasks());
    let folder = f.dir.join(".agentflow-worktrees");
    fs::create_dir_all(&folder).unwrap();
    let Some(mut disk) = SmallDisk::at(&f, &folder) else {
        return;
    };
    let started = disk.survives("task_transition", step("a", "start"));
    let worktree = disk.seen_by_server(Path::new(
        started["metadata"]["git.worktree_path"].as_str().unwrap(),
    ));
    assert_eq!(read(worktree.join("README.md")), "hello\n");
    disk.client.call("task_transition", step("a", "cancel"));
    assert_eq!(
        (
            worktree.exists(),
            f.git(&["worktree", "list"]).lines().count()
        ),
        (false, 1)
    );
}

#[test]
fn a_read_only_database_folder_is_named_and_nothing_changes() {
    let mut f = Fixture::new();
    let folder = in_own_folder(&mut f);
    f.ready_for_review("a", &[("a.txt", "a")]);
    let before = f.snapshot();
    let refusal = server_after(&f, "chmod 555 data")
        .try_call("task_transition", step("a", "pass"))
        .unwrap_err();
    fs::set_permissions(&folder, fs::Permissions::from_mode(0o755)).unwrap();
    assert_eq!(refusal.mentions(&["writable"]).code, "storage");
    assert_eq!(f.snapshot(), before);
    assert_eq!(
        server_after(&f, "true").call("task_transition", step("a", "pass"))["state"],
        "done"
    );
}

#[test]
fn without_git_every_step_that_needs_it_says_so_and_changes_nothing() {
    let f = Fixture::with_project(&[task("a", &[]), task("b", &[]), task("c", &[])]);
    f.ready_for_review("a", &[("a.txt", "a")]);
    f.write(f.start("b"), &[("b.txt", "b")]);
    let mut client = server_after(&f, "PATH=/nowhere");
    let before = f.snapshot();
    for arguments in [
        step("a", "pass"),
        commit_and_submit("b"),
        step("c", "start"),
    ] {
        let refusal = client.try_call("task_transition", arguments).unwrap_err();
        assert_eq!(
            refusal
                .mentions(&["`git` was not found", "Install git"])
                .code,
            "git"
        );
    }
    assert_eq!(
        client.call("task_list", json!({"namespace_id": "p"}))["total"],
        3
    );
    assert_eq!(f.snapshot(), before);
}

#[test]
fn a_git_that_is_too_old_is_named() {
    let f = Fixture::with_project(&two_tasks());
    f.ready_for_review("b", &[("b.txt", "b")]);
    f.deliver("a");
    let real = which::which("git").unwrap();
    let old = format!(
        "case \"$*\" in *--version) echo git version 2.34.1;; *merge-tree*) exit 129;; *) exec '{}' \"$@\";; esac",
        real.display()
    );
    executable(&f.dir.join("old/git"), &old);
    let refusal = server_after(&f, "PATH=$PWD/old")
        .try_call("task_transition", step("b", "pass"))
        .unwrap_err();
    refusal.mentions(&["2.34.1", "2.38"]);
}
