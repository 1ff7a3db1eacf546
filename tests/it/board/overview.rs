//! The data that the board's pages receive.

use super::http::*;
use crate::support::*;

/// Returns each inbox item as `kind task`, or as `kind dag` if it has no task.
fn inbox(server: &Server) -> Vec<String> {
    let items = &server.read("status", "")["needs"];
    let subjects = column(items, "task_id")
        .into_iter()
        .zip(column(items, "dag_id"));
    let named = |(kind, (task, dag)): (&str, (&str, &str))| {
        format!("{kind} {}", if task.is_empty() { dag } else { task })
    };
    column(items, "kind")
        .into_iter()
        .zip(subjects)
        .map(named)
        .collect()
}

#[test]
fn the_inbox_lists_what_no_agent_can_advance() {
    let mut tasks = ["a", "review", "claimed", "lost", "busy", "dropped", "ready"]
        .map(|id| task(id, &[]))
        .to_vec();
    tasks.extend([task("stranded", &["dropped"]), task("waiting", &["ready"])]);
    tasks.push(
        json!({"task_id": "nobodys", "title": "Nobody's", "assigned_worker": "unregistered"}),
    );
    let f = Fixture::with_project(&tasks);
    for id in ["a", "review", "claimed"] {
        f.ready_for_review(id, &[(id, id)]);
    }
    start_run(&f, &[approval()]);
    f.call(
        "task_claim",
        json!({"role": "reviewer", "task_id": "claimed"}),
    );
    for id in ["lost", "busy"] {
        f.call("task_claim", json!({"task_id": id, "agent_id": id}));
    }
    f.call(
        "task_worker_sync",
        json!({"task_id": "lost", "worker_agent_id": "lost", "event": "lost"}),
    );
    f.transition("dropped", "cancel");

    let server = Server::start(&f);
    assert_eq!(
        inbox(&server),
        [
            "approval a",
            "review review",
            "stale lost",
            "stuck nobodys",
            "stuck stranded"
        ]
    );
    assert_eq!(
        column(&server.read("status", "")["held"], "task_id"),
        ["claimed", "lost", "busy"]
    );
}

#[test]
fn a_parked_task_is_listed_with_its_reason_until_it_is_reassigned() {
    let f = Fixture::with_project(&[task("a", &[])]);
    f.configure(&format!(
        "operations.up.run = {}\nworktree.setup = [\"up\"]\n",
        f.script("up", "echo no disk; exit 1")
    ));
    f.try_call("task_claim", json!({})).ok();
    let server = Server::start(&f);
    assert_eq!(inbox(&server), ["parked a"]);
    assert!(
        server.read("task", "&task=a")["parked"]
            .as_str()
            .unwrap()
            .contains("no disk")
    );

    server.act("transition", json!({"task": "a", "transition": "reassign"}));
    assert_eq!(server.read("status", "")["progress"]["ready"], 1);
}

#[test]
fn a_task_held_by_a_workflow_run_that_cannot_continue_is_stuck() {
    let f = Fixture::with_project(&[task("a", &[])]);
    f.ready_for_review("a", &[("a.txt", "a\n")]);
    let run = start_run(&f, &[json!({"node_id": "later", "type": "wait"})]);
    let server = Server::start(&f);
    assert_eq!(inbox(&server), ["stuck a"], "nothing but a call wakes it");
    for action in ["pause", "cancel"] {
        f.call("workflow_control", json!({"run_id": run, "action": action}));
        assert_eq!(inbox(&server), ["stuck a"], "after {action}");
    }
    f.cli_ok(&["workflow", "release", &run]);
    assert_eq!(inbox(&server), ["review a"]);
}

#[test]
fn a_finished_dag_is_listed_until_it_is_merged() {
    let f = Fixture::with_project(&[task("a", &[])]);
    f.deliver("a");
    let server = Server::start(&f);
    assert_eq!(inbox(&server), ["merge d"]);
    f.call("dag_merge", json!({"dag_id": "d"}));
    assert!(inbox(&server).is_empty());
}

#[test]
fn the_inbox_lists_fifty_of_a_kind_and_counts_them_all() {
    let mut tasks: Vec<Value> = (0..70).map(|n| task(&format!("t{n}"), &["root"])).collect();
    tasks.push(task("root", &[]));
    let f = Fixture::with_project(&tasks);
    f.transition("root", "cancel");
    let status = Server::start(&f).read("status", "");
    assert_eq!(
        (
            status["needs"].as_array().unwrap().len(),
            &status["needs_total"]
        ),
        (50, &json!(70))
    );
}

#[test]
fn a_graph_too_dense_to_draw_is_cut_to_the_part_around_a_task() {
    let ids: Vec<String> = (0..80).map(|n| format!("t{n:02}")).collect();
    let ids: Vec<&str> = ids.iter().map(String::as_str).collect();
    let f = Fixture::with_project(&(0..80).map(|n| task(ids[n], &ids[..n])).collect::<Vec<_>>());
    let graph = Server::start(&f).read("graph", "&dag=d&around=t79");
    let drawn = column(&graph["nodes"], "task_id");
    assert!(drawn.contains(&"t79") && drawn.len() < 40, "{drawn:?}");
    assert_eq!(
        graph["edges"].as_array().unwrap().len(),
        drawn.len() * (drawn.len() - 1) / 2
    );
    assert_eq!(graph["total"], 80);
}

#[test]
fn the_filter_finds_ids_titles_workers_and_tags_and_knows_no_wildcard() {
    let f = Fixture::with_project(&[
        json!({"task_id": "one", "title": "Été 100%", "assigned_worker": "dev2"}),
        json!({"task_id": "two", "title": "Other", "assigned_worker": "dev", "tags": ["ui"]}),
    ]);
    let server = Server::start(&f);
    for (filter, found) in [
        ("%C3%89T%C3%89", "one"),
        ("%25", "one"),
        ("dev2", "one"),
        ("TWO", "two"),
        ("ui+oth", "two"),
    ] {
        let ready = &server.read("columns", &format!("&most=9&q={filter}"))[1];
        assert_eq!(
            (column(&ready["cards"], "task_id"), &ready["total"]),
            (vec![found], &json!(1)),
            "{filter}"
        );
    }
}
