//! The leader's behavior tree and `leader_tick`.

use super::*;

fn leader_tick(f: &Fixture) -> Value {
    f.call("leader_tick", json!({}))
}

#[test]
fn the_most_urgent_task_is_dispatched_and_its_ticket_starts_it() {
    let mut urgent = task("z", &[]);
    urgent["priority"] = json!(5);
    let f = Fixture::with_project(&[task("a", &[]), urgent]);
    let dispatch = leader_tick(&f)["dispatch"].take();
    assert_has(
        &dispatch,
        json!({"task_id": "z", "worker_launch": {"launch_ticket": dispatch["launch_ticket"]}}),
    );
    assert!(
        dispatch["worker_launch"]["briefing"]
            .as_str()
            .unwrap()
            .contains("Work on z")
    );
    assert_eq!(f.state("z"), "assigned");

    let metadata = json!({"launch.ticket": dispatch["launch_ticket"], "worker_agent_id": "one",
        "runtime.provider": "x", "runtime.status": "started"});
    let started = f.call(
        "task_transition",
        json!({"task_id": "z", "transition": "start", "metadata": metadata}),
    );
    assert_eq!(
        started["metadata"]["git.worktree_path"],
        dispatch["worktree_path"]
    );
    assert_has(
        &leader_tick(&f),
        json!({"dispatch": {"task_id": "a"}, "active_tasks": [{"task_id": "z"}]}),
    );
}

#[test]
fn a_brief_tick_lacks_only_the_dispatch() {
    let f = Fixture::with_project(&[task("a", &[])]);
    let mut whole = leader_tick(&f);
    assert!(
        whole
            .as_object_mut()
            .unwrap()
            .shift_remove("dispatch")
            .is_some()
    );
    assert_eq!(f.call("leader_tick", json!({"brief": true})), whole);
}

#[test]
fn a_repeated_tick_keeps_a_good_ticket_and_needs_neither_git_nor_a_write() {
    let f = Fixture::with_project(&[task("a", &[])]);
    let first = leader_tick(&f);
    let before = f.snapshot();
    let mut without_git = f.command(&["stdio"]);
    without_git.env("PATH", "");
    assert_eq!(
        Client::start(without_git).call("leader_tick", json!({})),
        first
    );
    assert_eq!(f.snapshot(), before);
}

#[test]
fn a_dispatch_inside_a_subtree_is_still_reported() {
    let f = Fixture::with_project(&[task("a", &[])]);
    save_tree(
        &f,
        "inner",
        json!({"type": "Sequence", "children": [action("refresh_phase"), action("dispatch_task")]}),
    );
    save_tree(
        &f,
        "leader-default",
        json!({"type": "SubTree", "properties": {"tree": "inner"}}),
    );
    assert_eq!(leader_tick(&f)["dispatch"]["task_id"], "a");
}

#[test]
fn an_expired_ticket_is_replaced() {
    let f = Fixture::with_project(&[task("a", &[])]);
    let mut hasty = f.command(&["stdio"]);
    hasty.env("AGENTFLOW_TICKET_TTL", "1s");
    let first =
        Client::start(hasty).call("leader_tick", json!({}))["dispatch"]["launch_ticket"].take();
    assert!(first.is_string());
    wait_until("a new ticket is issued", || {
        leader_tick(&f)["dispatch"]["launch_ticket"]
            .as_str()
            .unwrap()
            != first
    });
}

#[test]
fn a_deleted_worktree_comes_back_under_the_same_ticket() {
    let f = Fixture::with_project(&[task("a", &[])]);
    let first = leader_tick(&f)["dispatch"].take();
    let worktree = std::path::Path::new(first["worktree_path"].as_str().unwrap());
    std::fs::remove_dir_all(worktree).unwrap();
    assert_eq!(
        leader_tick(&f)["dispatch"]["launch_ticket"],
        first["launch_ticket"]
    );
    assert!(worktree.join("README.md").exists());
}

#[test]
fn dispatching_a_running_task_only_rebuilds_its_briefing() {
    let f = Fixture::with_project(&[task("a", &[])]);
    let worktree = f.start("a");
    let before = f.snapshot();
    let input = json!({"phase": "execute", "has_next_tasks": true, "next_tasks": [{"id": "a"}]});
    let expected = json!({"last_dispatch_state": "executing", "last_dispatch_worker": "dev",
        "last_dispatch_worktree_path": worktree, "last_dispatch_launch_ticket": "",
        "last_dispatch_worker_launch": {"task_id": "a"}});
    assert_has(&act(&f, "dispatch_task", input.clone()), expected);
    assert_eq!(f.snapshot(), before);
    f.submit("a");
    fails(&f, "invalid_transition", "dispatch_task", input);
}

#[test]
fn a_failed_dispatch_is_explained_and_gives_way_to_monitoring() {
    let mut orphan = task("a", &[]);
    orphan["assigned_worker"] = json!("ghost");
    let f = Fixture::with_project(&[orphan, task("b", &[])]);
    let errors = json!([{"fn": "dispatch_task", "code": "not_found"}]);
    assert_has(
        &leader_tick(&f),
        json!({"tree_status": "failure", "errors": errors, "dispatch": null}),
    );
    let worktree = f.start("b");
    assert_has(
        &leader_tick(&f),
        json!({"tree_status": "success", "errors": errors}),
    );
    let monitored = json!({"last_monitored_task_id": "b", "last_monitored_worktree_path": worktree,
        "last_monitored_branch": "feat/d", "last_monitored_transitions": ["submit", "reassign", "cancel"]});
    assert_has(
        &tick(&f, "leader-default", json!({}))["blackboard"],
        monitored,
    );
}

#[test]
fn each_leader_action_needs_its_phase_and_its_list() {
    let f = Fixture::with_project(&[task("a", &[])]);
    let listed = json!([{"task_id": "a"}]);
    for (function, phase, list) in [
        ("dispatch_task", "execute", "next_tasks"),
        ("monitor_tasks", "execute", "active_tasks"),
        ("report_stuck", "stuck", "stuck_tasks"),
    ] {
        let flag = format!("has_{list}");
        fails(
            &f,
            "invalid_argument",
            function,
            json!({"phase": "plan", &flag: true, list: listed}),
        );
        fails(
            &f,
            "invalid_argument",
            function,
            json!({"phase": phase, &flag: "true", list: listed}),
        );
        fails(
            &f,
            "invalid_argument",
            function,
            json!({"phase": phase, &flag: true, list: []}),
        );
    }
    fails(
        &f,
        "invalid_transition",
        "report_done",
        json!({"phase": "done"}),
    );
}

#[test]
fn without_a_project_the_phase_comes_from_phase_data() {
    let f = Fixture::new();
    let mut client = f.client();
    let mut tick =
        |input| client.call("bt_tick", json!({"tree": "leader-default", "input": input}));
    let planned = tick(
        json!({"phase_data": {"phase": "plan", "focused_dag_id": "x", "next_tasks": [1], "actions": 7}}),
    );
    let board = json!({"dag_id": "x", "has_next_tasks": true, "has_stuck_tasks": false, "actions": [], "progress": ""});
    assert_has(&planned, json!({"status": "success", "blackboard": board}));
    assert_has(
        &tick(json!({})),
        json!({"status": "failure", "errors": [], "outputs": {"phase": "", "next_tasks": []}}),
    );
    assert_has(
        &tick(json!({"phase_data": "plan"})),
        json!({"status": "failure", "errors": [{"fn": "refresh_phase"}]}),
    );
}

#[test]
fn stuck_and_done_projects_are_reported() {
    let f = Fixture::with_project(&[task("a", &[]), task("b", &[]), task("c", &["b"])]);
    f.deliver("a");
    f.transition("b", "cancel");
    let stuck = tick(&f, "leader-default", json!({}))["blackboard"].take();
    assert_has(
        &stuck,
        json!({"last_stuck_task_id": "c", "last_stuck_title": "Task c", "last_stuck_state": "assigned",
        "last_stuck_transitions": ["start"], "last_stuck_blocker_summary": {"total": 1, "dependency": 1, "worker": 0}}),
    );
    assert_eq!(
        stuck["last_stuck_blockers"],
        f.call("project_blockers", json!({}))["blockers"]
    );
    assert_eq!(stuck["last_stuck_suggested_actions"][5], "project_blockers");

    f.transition("c", "cancel");
    let steps = f.call("project_next_steps", json!({}));
    assert_has(
        &tick(&f, "leader-default", json!({}))["blackboard"],
        json!({"last_done_phase": "done",
        "last_done_completed_tasks": 1, "last_done_completion_pct": 100, "last_done_dag": steps["dag"],
        "last_done_next_steps": steps["next_steps"], "last_done_suggested_actions": steps["actions"]}),
    );
}

#[test]
fn long_lists_are_cut_and_counted() {
    let tasks: Vec<Value> = (0..60).map(|n| task(&format!("t{n:02}"), &[])).collect();
    let reply = leader_tick(&Fixture::with_project(&tasks));
    assert_eq!(
        (
            column(&reply["next_tasks"], "task_id").len(),
            &reply["next_tasks_total"]
        ),
        (50, &json!(60))
    );
}

#[test]
fn a_task_whose_agent_was_lost_is_listed_as_stale() {
    let f = Fixture::with_project(&[task("a", &[])]);
    f.call("task_claim", json!({"agent_id": "one"}));
    assert_eq!(leader_tick(&f)["needs"], json!([]));
    f.call(
        "task_worker_sync",
        json!({"task_id": "a", "worker_agent_id": "one", "event": "lost"}),
    );
    assert_eq!(tasks_in_inbox(&leader_tick(&f), "stale"), ["a"]);
}

#[test]
fn an_unclear_focus_refuses_the_tool_and_fails_the_tree() {
    let f = Fixture::with_project(&[task("a", &[])]);
    f.call(
        "dag_create",
        json!({"dag_id": "e", "title": "Second", "branch": "feat/e"}),
    );
    f.refused("invalid_argument", "leader_tick", json!({}))
        .mentions(&["dag_id"]);
    f.refused("not_found", "leader_tick", json!({"dag_id": "x"}));
    f.refused("not_found", "leader_tick", json!({"namespace_id": "x"}));
    fails(&f, "invalid_argument", "refresh_phase", json!({}));
}
