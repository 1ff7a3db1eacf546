//! Measures one task from claim to done, compared with the git commands that do the same by hand.

use std::path::{Path, PathBuf};

use crate::server::Server;
use crate::support::{Fixture, json, task, wait_until};
use crate::{figure, header, median, milliseconds, row};

/// Creates a project whose repository has this many files.
pub fn project(files: usize) -> Fixture {
    let world = Fixture::new();
    world.make_repo();
    for number in 1..files {
        let name = format!("src/{}/{number}.txt", number % (files / 100).max(30));
        world.write(
            &world.repo,
            &[(&name, &format!("Text of {name}\n").repeat(40))],
        );
    }
    world.git(&["add", "."]);
    world.git(&["commit", "-qm", "Add the files", "--allow-empty"]);
    world.git(&["repack", "-adq"]);
    world.make_project(&[]);
    world
}

pub fn run() {
    header(&[
        "ms",
        "agentflow",
        "of which `pass`",
        "Bare git",
        "of which removal",
        "Ratio",
        "Target",
    ]);
    for (name, files, reuses, samples) in [
        ("1,000 files", 1_000, false, 15),
        ("1,000 files, with `reuse`", 1_000, true, 15),
        ("50,000 files", 50_000, false, 5),
    ] {
        let world = project(files);
        if reuses {
            world.configure("[worktree]\nreuse = true\n");
        }
        world.git(&["branch", "by-hand"]);
        let mut server = Server::start(&world);
        let sample = |n| {
            [
                with_agentflow(&world, &mut server, &format!("t{n}")),
                by_hand(&world, &format!("h{n}")),
            ]
        };
        let samples: Vec<[[f64; 2]; 2]> = (0..samples).map(sample).collect();
        let [[ours, pass], [bare, removal]] =
            [0, 1].map(|side| [0, 1].map(|part| median(samples.iter().map(|it| it[side][part]))));
        let ratio = format!("{:.2}", ours / bare);
        let target = if reuses { "0.5" } else { "1.2" };
        row(&[
            name,
            &figure(ours),
            &figure(pass),
            &figure(bare),
            &figure(removal),
            &ratio,
            target,
        ]);
    }
}

/// Returns the time of the whole cycle and of its last step. The worker's own commit is not
/// counted.
fn with_agentflow(world: &Fixture, server: &mut Server, id: &str) -> [f64; 2] {
    server.call(
        "task_create_batch",
        json!({"dag_id": "d", "tasks": [task(id, &[])]}),
    );
    let (claimed, claim) = server.call("task_claim", json!({}));
    let worktree = PathBuf::from(claimed["worktree_path"].as_str().unwrap());
    world.commit(&worktree, &[(id, id)]);
    let submit = server.time(
        "task_transition",
        json!({"task_id": id, "transition": "submit", "diary": "Done."}),
    );
    let (passed, pass) = server.call(
        "task_transition",
        json!({"task_id": id, "transition": "pass"}),
    );
    assert!(
        passed["state"] == "done" && passed.get("kept").is_none(),
        "{passed}"
    );
    // The deletion continues after the reply, and must not slow down the plain git commands that
    // are measured next.
    wait_until("the worktree is deleted", || {
        !contains_trash(&world.repo.join(".git/agentflow"))
    });
    [claim + submit + pass, pass]
}

fn contains_trash(folder: &Path) -> bool {
    std::fs::read_dir(folder)
        .unwrap()
        .flatten()
        .any(|entry| entry.file_name().to_string_lossy().contains("trash"))
}

fn by_hand(world: &Fixture, id: &str) -> [f64; 2] {
    let worktree = world.dir.join(id);
    let path = worktree.to_str().unwrap();
    let git = |args: &[&str]| milliseconds(|| drop(world.git(args)));
    let add = git(&["worktree", "add", "-q", "-b", id, path, "by-hand"]);
    let commit = world.commit(&worktree, &[(id, id)]);
    let submit = git(&["-C", path, "status", "--porcelain"]) + git(&["diff", "by-hand", &commit]);
    let land = git(&["update-ref", "refs/heads/by-hand", &commit]);
    let removal = git(&["worktree", "remove", path]) + git(&["branch", "-qD", id]);
    [add + submit + land + removal, removal]
}
