//! Starting a task: tickets, launch records and the creation of its worktree.

use crate::support::*;

fn start_with(ticket: &Value, changes: Value) -> Value {
    let mut metadata = json!({"launch.ticket": ticket, "worker_agent_id": "w", "runtime.provider": "codex", "runtime.status": "started"});
    metadata
        .as_object_mut()
        .unwrap()
        .extend(changes.as_object().unwrap().clone());
    json!({"task_id": "a", "transition": "start", "metadata": metadata})
}

fn ticket(f: &Fixture) -> Value {
    f.call("task_prepare_start", json!({"task_id": "a"}))["launch_ticket"].clone()
}

#[test]
fn only_the_latest_ticket_with_a_whole_launch_record_starts_a_task() {
    let f = Fixture::with_project(&[task("a", &[])]);
    f.refused(
        "launch_ticket",
        "task_transition",
        start_with(&json!("lt_made_up"), json!({})),
    );
    let voided = ticket(&f);
    let latest = ticket(&f);
    f.refused(
        "launch_ticket",
        "task_transition",
        start_with(&voided, json!({})),
    )
    .mentions(&["latest"]);
    for key in [
        "launch.ticket",
        "worker_agent_id",
        "runtime.provider",
        "runtime.status",
    ] {
        f.refused(
            "launch_ticket",
            "task_transition",
            start_with(&latest, json!({key: ""})),
        )
        .mentions(&[key]);
    }
    let started = f.call("task_transition", start_with(&latest, json!({})));
    assert_eq!(
        (
            &started["worker_launch"]["started"],
            started.get("warnings")
        ),
        (&json!(true), None)
    );
}

#[test]
fn a_ticket_expires() {
    let f = Fixture::with_project(&[task("a", &[])]);
    let mut hasty = f.command(&["stdio"]);
    hasty.env("AGENTFLOW_TICKET_TTL", "1ns");
    let ticket =
        Client::start(hasty).call("task_prepare_start", json!({"task_id": "a"}))["launch_ticket"]
            .clone();
    f.refused(
        "launch_ticket",
        "task_transition",
        start_with(&ticket, json!({})),
    )
    .mentions(&["expired"]);
}

#[test]
fn a_model_that_the_task_declares_is_enforced_and_survives_a_reassign() {
    let f = Fixture::with_project(&[
        json!({"task_id": "a", "title": "A", "assigned_worker": "dev", "provider": "acme", "model": "m2"}),
    ]);
    let ticket = ticket(&f);
    f.refused(
        "launch_ticket",
        "task_transition",
        start_with(&ticket, json!({"runtime.model": "m1"})),
    )
    .mentions(&["m2"]);
    f.call(
        "task_transition",
        start_with(&ticket, json!({"runtime.model": "m2"})),
    );
    let freed = f.transition("a", "reassign");
    assert_eq!(
        [
            &freed["declared_route"]["model"],
            &freed["observed_route"]["model"],
            &freed["worker_agent_id"]
        ],
        ["m2", "", ""]
    );
    assert!(
        freed["metadata"]
            .as_object()
            .unwrap()
            .keys()
            .all(|key| !key.starts_with("launch."))
    );
}

#[test]
fn a_refused_start_leaves_no_branch_or_worktree() {
    let unassigned = json!({"task_id": "unassigned", "title": "U"});
    let ghost = json!({"task_id": "ghost", "title": "G", "assigned_worker": "nobody"});
    let f = Fixture::with_project(&[
        task("a", &[]),
        task("b", &["a"]),
        task("gone", &[]),
        task("c", &["gone"]),
        unassigned,
        ghost,
    ]);
    f.call(
        "task_create",
        json!({"task_id": "loose", "title": "L", "assigned_worker": "dev"}),
    );
    f.transition("gone", "cancel");
    for (id, code, cause) in [
        (
            "b",
            "dependencies_open",
            "waiting for these dependencies: a",
        ),
        ("c", "dependencies_open", "task_update"),
        ("unassigned", "invalid_argument", "assigned_worker"),
        ("ghost", "not_found", "worker_register"),
        ("loose", "invalid_transition", "does not belong to a DAG"),
        ("gone", "invalid_transition", "cannot be changed"),
    ] {
        f.refused(code, "task_prepare_start", json!({"task_id": id}))
            .mentions(&[cause]);
        f.refused(
            code,
            "task_transition",
            json!({"task_id": id, "transition": "start"}),
        )
        .mentions(&[cause]);
        f.refused(code, "task_claim", json!({"task_id": id}))
            .mentions(&[cause]);
    }
    f.call(
        "dag_update",
        json!({"dag_id": "d", "base_branch": "develop"}),
    );
    f.refused("git", "task_prepare_start", json!({"task_id": "a"}))
        .mentions(&["develop"]);
}

#[test]
fn repair_renames_a_foreign_folder_and_never_overwrites_an_earlier_one() {
    let f = Fixture::with_project(&[task("a", &[])]);
    let path = f.start("a");
    for text in ["first", "second"] {
        std::fs::remove_dir_all(&path).unwrap();
        f.write(&path, &[("note.txt", text)]);
        f.refused("git", "task_prepare_start", json!({"task_id": "a"}))
            .mentions(&["allow_repair"]);
        f.refused(
            "invalid_argument",
            "task_prepare_start",
            json!({"task_id": "a", "allow_repair": true}),
        );
        f.call(
            "task_prepare_start",
            json!({"task_id": "a", "allow_repair": true, "resume_targeted": true}),
        );
    }
    let folders = std::fs::read_dir(path.parent().unwrap())
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let mut notes: Vec<String> = folders
        .filter_map(|folder| std::fs::read_to_string(folder.join("note.txt")).ok())
        .collect();
    notes.sort();
    assert_eq!(notes, ["first", "second"]);
}

#[test]
fn the_shape_files_become_required_reads() {
    let f = Fixture::with_project(&[task("a", &[])]);
    let reads = || {
        f.call("task_prepare_start", json!({"task_id": "a"}))["worker_launch"]["required_reads"]
            .clone()
    };
    f.write(
        &f.repo,
        &[(".claude/PROJECT_FINAL_SHAPE.md", ""), ("round.md", "")],
    );
    assert_eq!(
        reads(),
        json!([f.repo.join(".claude/PROJECT_FINAL_SHAPE.md")])
    );
    f.call(
        "worker_update",
        json!({"worker_id": "dev", "required_reads": ["STYLE.md"]}),
    );
    f.call(
        "dag_update",
        json!({"dag_id": "d", "metadata": {"shape.path": "./round.md"}}),
    );
    assert_eq!(reads(), json!(["STYLE.md", f.repo.join("round.md")]));
}

#[test]
fn syncing_takes_and_releases_the_lease() {
    let f = Fixture::with_project(&[task("a", &[])]);
    f.refused("not_found", "worktree_get", json!({"task_id": "a"}));
    f.call("task_transition", start_with(&ticket(&f), json!({})));
    let sync = |event: &str| json!({"task_id": "a", "worker_agent_id": "w", "event": event, "payload": {"status": "x", "at": 3}});
    let owner = || f.call("worktree_get", json!({"task_id": "a"}))["lease_holder_agent_id"].clone();
    f.refused(
        "superseded",
        "task_worker_sync",
        json!({"task_id": "a", "worker_agent_id": "other", "event": "running"}),
    );
    let synced = f.call("task_worker_sync", sync("completed"));
    assert_eq!(
        [
            &synced["metadata"]["runtime.status"],
            &synced["metadata"]["runtime.at"],
            &owner()
        ],
        ["completed", "3", ""]
    );
    f.call("task_worker_sync", sync("running"));
    assert_eq!(owner(), "w");
}

#[test]
fn a_dependency_added_later_reaches_the_existing_worktree() {
    let f = Fixture::with_project(&[task("a", &[]), task("b", &[])]);
    let worktree = f.start("b");
    f.commit(&worktree, &[("b.txt", "b")]);
    f.write(&worktree, &[("draft.txt", "draft")]);
    f.transition("b", "reassign");
    f.call("task_update", json!({"task_id": "b", "depends_on": ["a"]}));
    f.deliver("a");
    assert_eq!(f.start("b"), worktree);
    assert!(
        ["a.txt", "b.txt", "draft.txt"]
            .iter()
            .all(|name| worktree.join(name).exists())
    );
}

#[test]
fn a_worktree_that_cannot_be_made_leaves_no_branch() {
    let f = Fixture::with_project(&[task("a", &[])]);
    f.commit(&f.repo, &[(".gitattributes", "*.md filter=broken\n")]);
    f.git(&["config", "filter.broken.smudge", "false"]);
    f.git(&["config", "filter.broken.required", "true"]);
    f.refused("git", "task_claim", json!({}));
}
