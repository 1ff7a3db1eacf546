//! Measures how many tasks per second land on one branch, with one agent and with 32. Each agent
//! has its own process.

use crate::server::Server;
use crate::support::{Fixture, json, task};
use crate::{cycle, figure, header, median, milliseconds, row};

const TASKS: usize = 192;

pub fn run() {
    header(&[
        "Tasks landed a second",
        "1 agent",
        "32 agents",
        "Ratio (target 1)",
    ]);
    for (files, name) in [(1, "1 file"), (1_000, "1,000 files")] {
        let rounds: Vec<[f64; 2]> = (0..3)
            .map(|_| [1, 32].map(|agents| rate(files, agents)))
            .collect();
        let [alone, together] = [0, 1].map(|side| median(rounds.iter().map(|round| round[side])));
        row(&[
            name,
            &figure(alone),
            &figure(together),
            &format!("{:.2}", together / alone),
        ]);
    }
}

fn rate(files: usize, agents: usize) -> f64 {
    let world = cycle::project(files);
    let tasks: Vec<_> = (0..TASKS)
        .map(|number| task(&format!("t{number}"), &[]))
        .collect();
    world.call("task_create_batch", json!({"dag_id": "d", "tasks": tasks}));
    let took = milliseconds(|| {
        std::thread::scope(|scope| {
            (0..agents).for_each(|_| drop(scope.spawn(|| work_until_idle(&world))))
        });
    });
    assert_eq!(world.files("feat/d").len(), files + TASKS);
    TASKS as f64 / took * 1e3
}

fn work_until_idle(world: &Fixture) {
    let mut server = Server::start(world);
    loop {
        let (claimed, _) = server.call("task_claim", json!({}));
        let Some(id) = claimed["task"]["id"].as_str() else {
            return;
        };
        world.write(claimed["worktree_path"].as_str().unwrap(), &[(id, id)]);
        server.call(
            "task_transition",
            json!({"task_id": id, "transition": "submit", "diary": "Done.", "commit_message": id}),
        );
        server.call(
            "task_transition",
            json!({"task_id": id, "transition": "pass"}),
        );
    }
}
