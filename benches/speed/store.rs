//! Measures calls on projects of 10,000 and 100,000 tasks. The samples alternate between the two,
//! so that a busy machine slows both equally.

use std::ops::Range;

use crate::server::Server;
use crate::support::{Fixture, Value, json, task};
use crate::{figure, header, median, milliseconds, row};

const SIZES: [usize; 2] = [10_000, 100_000];

/// The number of tasks in a layer. Each task depends on two tasks of the previous layer.
const WIDTH: usize = 50;

struct Project {
    server: Server,
    world: Fixture,
    tasks: usize,
}

fn id(number: usize) -> String {
    format!("t{number:06}")
}

fn batch(numbers: Range<usize>) -> Value {
    let layered = numbers.map(|number| match (number / WIDTH).checked_sub(1) {
        None => task(&id(number), &[]),
        Some(layer) => task(
            &id(number),
            &[
                &id(layer * WIDTH + number % WIDTH),
                &id(layer * WIDTH + (number + 1) % WIDTH),
            ],
        ),
    });
    json!({"dag_id": "d", "tasks": layered.collect::<Vec<_>>()})
}

impl Project {
    fn new(tasks: usize) -> Self {
        let world = Fixture::with_project(&[]);
        for start in (0..tasks).step_by(10_000) {
            let mut batch = batch(start..start + 10_000);
            batch["brief"] = json!(true);
            world.call("task_create_batch", batch);
        }
        for number in 0..1_000 {
            let content = format!(
                "{}subject{:02}",
                "Notes on how the parts fit. ".repeat(66),
                number % 100
            );
            world.call(
                "doc_write",
                json!({"title": format!("Note {number}"), "content": content}),
            );
        }
        world.restart();
        Self {
            server: Server::start(&world),
            world,
            tasks,
        }
    }

    fn start_up(&self) -> f64 {
        let mut server = None;
        milliseconds(|| {
            drop(
                server
                    .insert(Server::start(&self.world))
                    .call("task_get", json!({"task_id": id(0)})),
            )
        })
    }
}

/// A row of the table: its name, the Go release's figure and the target at 10,000 tasks, the number
/// of samples, and the function that takes one.
type Row = (
    &'static str,
    &'static str,
    &'static str,
    usize,
    fn(&mut Project, usize) -> f64,
);

const ROWS: &[Row] = &[
    ("start-up", "120", "5", 41, |it, _| it.start_up()),
    ("`task_get`", "0.02", "0.15", 1001, |it, n| {
        it.server
            .time("task_get", json!({"task_id": id(n * 7919 % it.tasks)}))
    }),
    ("`task_query`, 50 ready", "12", "2", 101, |it, _| {
        it.server.time("task_query", json!({"ready_only": true}))
    }),
    ("`task_list`, a page of 50", "", "", 101, |it, _| {
        it.server.time("task_list", json!({"limit": 50}))
    }),
    (
        "`project_next_tasks`, a page of 50",
        "",
        "",
        101,
        |it, _| it.server.time("project_next_tasks", json!({"limit": 50})),
    ),
    ("`project_next_steps`", "2,827", "3", 101, |it, _| {
        it.server.time("project_next_steps", json!({}))
    }),
    ("`dag_report`", "26", "3", 101, |it, _| {
        it.server.time("dag_report", json!({"dag_id": "d"}))
    }),
    ("`leader_tick`, repeated", "5,724", "10", 101, |it, _| {
        it.server.time("leader_tick", json!({}))
    }),
    ("`doc_search`, 1,000 docs", "6.4", "1", 101, |it, _| {
        it.server.time("doc_search", json!({"query": "subject42"}))
    }),
    ("`task_create`", "38", "1", 201, |it, n| {
        let mut new = task(&format!("new{n}"), &[&id(0)]);
        new["dag_id"] = json!("d");
        it.server.time("task_create", new)
    }),
    (
        "`task_claim`, with a worktree of one file",
        "",
        "",
        41,
        |it, _| it.server.time("task_claim", json!({})),
    ),
    ("`project_next_tasks`, whole", "2,759", "30", 11, |it, _| {
        it.server.time("project_next_tasks", json!({}))
    }),
    ("peak MiB after all the above", "75", "35", 1, |it, _| {
        it.server.mib("VmHWM:")
    }),
];

pub fn run() {
    let mut projects = SIZES.map(Project::new);
    header(&[
        "ms",
        "Go, 10,000",
        "Target",
        "10,000 tasks",
        "100,000 tasks",
        "Ratio",
    ]);
    for (name, baseline, target, samples, sample) in ROWS {
        let pairs: Vec<[f64; 2]> = (0..*samples)
            .map(|n| projects.each_mut().map(|it| sample(it, n)))
            .collect();
        let [small, large] = [0, 1].map(|side| median(pairs.iter().map(|pair| pair[side])));
        row(&[
            name,
            baseline,
            target,
            &figure(small),
            &figure(large),
            &format!("{:.1}", large / small),
        ]);
    }
    let single =
        |name, baseline, target, value| row(&[name, baseline, target, &figure(value), "", ""]);
    let whole_plan = |_| {
        let world = Fixture::with_project(&[]);
        let mut server = Server::start(&world);
        server.call("dag_get", json!({"dag_id": "d"}));
        server.time("task_create_batch", batch(0..SIZES[0]))
    };
    single(
        "`task_create_batch` of 10,000",
        "32,704",
        "300",
        median((0..5).map(whole_plan)),
    );
    single("floor: one durable SQLite commit", "", "", bare_commit());

    let world = Fixture::with_project(&[task("taken", &[])]);
    world.start("taken");
    let mut server = Server::start(&world);
    server.call("flow_ping", json!({}));
    single("idle MiB, after a ping", "", "16", server.mib("VmHWM:"));
    server.request("tools/list", json!({}));
    server.call("task_get", json!({"task_id": "taken"}));
    single(
        "idle MiB, after `tools/list` and a read",
        "",
        "16",
        server.mib("VmHWM:"),
    );
    single(
        "of which not shared between servers",
        "",
        "",
        server.mib("RssAnon:"),
    );
    let before = server.cpu_milliseconds();
    assert_eq!(
        server.call("task_claim", json!({"wait_seconds": 10})).0["reason"],
        "wait"
    );
    single(
        "processor time of a claim that waits 10 s",
        "",
        "",
        server.cpu_milliseconds() - before,
    );
}

fn bare_commit() -> f64 {
    let world = Fixture::new();
    let db = world.sql();
    db.execute_batch(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE rows (text)",
    )
    .unwrap();
    median((0..201).map(|_| {
        milliseconds(|| {
            db.execute_batch("INSERT INTO rows VALUES ('one row')")
                .unwrap()
        })
    }))
}
