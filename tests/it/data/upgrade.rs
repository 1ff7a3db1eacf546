//! Upgrading databases of the Go release.

use std::fs;
use std::path::PathBuf;

use super::{
    GO, LATER_GO, assert_contains, assert_private, build, names_in, number_in, with_database,
};
use crate::support::*;

#[test]
fn the_plan_keeps_its_text_order_and_timestamps() {
    let f = with_database(&[GO]);
    let project = json!({"name": "Weather 气象站", "created_at": "2025-04-01T08:00:00.500Z",
        "updated_at": "2025-04-01T08:00:00.123456789Z", "metadata": {"git_main_branch": "trunk"}});
    assert_contains(&f.call("namespace_get", json!({})), project);
    let worker = json!({"name": "Sensors", "scope": "firmware", "skills": ["serial", "c"], "metadata": {"desk": "4"},
        "prompt_template": "Build {title}", "kind": "builder", "task_tags": ["hardware"], "launch_mode": "by_hand",
        "required_reads": ["WIRING.md"], "recommended_mcp": ["doc_get"], "handoff_targets": ["charts"],
        "recovery_policy": ["power-cycle"], "fallback_mcp": ["find_knowledge"], "stuck_playbook": "Check the cable",
        "escalation_mode": "page", "updated_at": "2025-04-01T08:02:00Z"});
    assert_contains(&f.call("worker_get", json!({"worker_id": "dev"})), worker);
    let dags = json!([{"id": "rain", "branch": "feat/rain", "base_branch": "main", "status": "in_progress"},
        {"id": "wind", "branch": "feat/wind", "base_branch": "trunk", "priority": "P2"}]);
    assert_contains(&f.call("dag_list", json!({}))["dags"], dags);
    let task = json!({"description": " 0.2 mm <each> & \"no\" bounce ", "state": "done", "tags": ["z", "a"],
        "acceptance_criteria": ["tips < 9 a second", "去抖动"], "output_files": ["gauge.c"], "priority": 7,
        "estimated_hours": 2.25, "review_cycle": 2, "worker_agent_id": "agent-5", "metadata": {"issue": "W-12"},
        "created_at": "2025-04-01T09:05:00.000000001Z"});
    assert_contains(&f.call("task_get", json!({"task_id": "tips"})), task);
    let waiting =
        json!([{"id": "chart", "depends_on": ["total", "tips"], "blocked_by": ["total"]}]);
    assert_contains(
        &f.call("task_query", json!({"states": ["assigned"]}))["tasks"],
        waiting,
    );
    let history = &f.call("task_history", json!({"task_id": "units"}))["history"];
    assert_eq!(
        column(history, "transition"),
        ["start", "start", "submit", "rework"]
    );
    assert_contains(
        &history[3],
        json!({"actor": "rev", "reason": "rounds the wrong way"}),
    );
    assert_eq!(history[2]["metadata"].get("review.diff"), None);
}

#[test]
fn every_metadata_key_of_a_task_reads_back() {
    let f = with_database(&[GO]);
    let stored: String = f
        .sql()
        .query_row("SELECT metadata FROM tasks WHERE id = 'total'", [], |row| {
            row.get(0)
        })
        .unwrap();
    let shown = &f.call("task_get", json!({"task_id": "total"}))["metadata"];
    assert_eq!(*shown, serde_json::from_str::<Value>(&stored).unwrap());
}

#[test]
fn memory_is_kept_and_doc_ids_continue_after_the_last_one_used() {
    let f = with_database(&[GO]);
    let hit = json!([{"id": 6, "title": "接线", "path": "pins.md", "section": "hardware", "tags": ["wiring"], "version": 3}]);
    assert_contains(
        &f.call("doc_search", json!({"query": "雨量计 pin"}))["results"],
        hit,
    );
    assert_eq!(f.call("doc_write", json!({}))["id"], 12);
    let handbook = json!({"scope": "gauges", "tech_stack": ["avr"], "knowledge": [{"topic": "Reed switch", "tags": []}],
        "pitfalls": [{"problem": "Bucket sticks", "tags": ["winter"], "source": "tips"}]});
    assert_contains(
        &f.call("worker_handbook_get", json!({"worker_id": "dev"})),
        handbook,
    );
    for (date, content) in [
        ("2025-04-02", "Soldered\n---\nTested"),
        ("2025/04/03", "With slashes"),
        ("清明", "No date at all"),
    ] {
        let day = f.call(
            "worker_diary_get",
            json!({"worker_id": "dev", "date": date}),
        );
        assert_contains(
            &day,
            json!({"date": date, "entries": [{"content": content}]}),
        );
    }
    let entries = json!([{"type": "decision", "dag_id": "rain", "timestamp": "2025-04-01T08:30:00Z"},
        {"task_id": "tips", "tags": ["post"], "timestamp": "2025-04-01T15:00:00Z"}]);
    assert_contains(
        &f.call("leader_diary_get", json!({"date": "2025-04-01"}))["entries"],
        entries,
    );
}

#[test]
fn rows_that_todays_rules_would_refuse_are_kept_and_break_no_overview() {
    let f = with_database(&[GO]);
    let attic = json!({"namespace_id": "attic"});
    let tasks = json!([{"id": "egg", "depends_on": ["hen", "egg"], "assigned_worker": "nobody"}, {"id": "hen"},
        {"id": "stray", "dag_id": "gone", "depends_on": ["ghost", "ghost"], "metadata": {"tries": "3"}},
        {"id": "two\nlines/..", "title": "caf\u{FFFD}", "state": "assigned", "metadata": {"go.state": "frozen"}}]);
    assert_contains(&f.call("task_list", attic.clone())["tasks"], tasks);
    assert_contains(
        &f.call("worker_list", attic.clone())["workers"],
        json!([{"prompt_template": "", "task_tags": []}]),
    );
    assert_eq!(
        tasks_in_inbox(&f.call("project_blockers", attic.clone()), "parked"),
        ["two\nlines/.."]
    );
    for tool in [
        "project_inspect",
        "project_next_steps",
        "project_next_tasks",
        "project_report",
    ] {
        f.call(tool, attic.clone());
    }
    let cancel = json!({"namespace_id": "attic", "task_id": "stray", "transition": "cancel"});
    assert_eq!(f.call("task_transition", cancel)["state"], "cancelled");
}

#[test]
fn missing_columns_and_tables_are_empty_and_unknown_tables_stay() {
    let older = "ALTER TABLE tasks DROP COLUMN depends_on; ALTER TABLE dags DROP COLUMN base_branch;
        DROP TABLE events; DROP TABLE project_docs; CREATE TABLE docs (note); INSERT INTO docs VALUES (42);";
    let f = with_database(&[GO, older]);
    assert_eq!(
        f.call("task_get", json!({"task_id": "chart"}))["depends_on"],
        json!([])
    );
    assert_eq!(
        f.call("dag_get", json!({"dag_id": "rain"}))["base_branch"],
        "trunk"
    );
    assert_eq!(f.call("doc_write", json!({}))["id"], 1);
    assert_eq!(number_in(&f.db, "SELECT note FROM go_docs"), 42);
}

#[test]
fn goals_priorities_and_routes_of_later_releases_are_kept() {
    let f = with_database(&[GO, LATER_GO]);
    let dags = json!([{"id": "wind", "priority": "P0"}, {"id": "rain", "priority": "P2"}]);
    assert_contains(&f.call("dag_list", json!({}))["dags"], dags);
    let goals = json!([{"id": "G-3", "description": "A new sensor", "context": "Asked for twice", "tags": ["sun"],
        "metadata": {"cost": "12"}, "created_at": "2025-04-05T01:00:00Z"}, {"id": "G-2", "status": "deferred"}]);
    assert_contains(&f.call("goal_list", json!({}))["goals"], goals);
    assert_eq!(
        f.call("goal_get", json!({"goal_id": "G-4"}))["goal"]["dag_id"],
        "wind"
    );
    assert_eq!(
        f.call("task_get", json!({"task_id": "chart"}))["declared_route"]["model"],
        "large"
    );
    assert_eq!(
        f.call("namespace_get", json!({}))["metadata"]["hub.business_code"],
        "X7Q2"
    );
}

#[test]
fn processes_that_open_it_together_upgrade_it_once_and_keep_one_copy() {
    let f = with_database(&[GO]);
    let mut clients: Vec<Client> = (0..8).map(|_| f.client()).collect();
    for client in &mut clients {
        client.send_call(
            "task_history",
            json!({"namespace_id": "p", "task_id": "units"}),
        );
    }
    for client in &mut clients {
        assert_eq!(payload(&client.receive()).unwrap()["total"], 4);
    }
    assert_eq!(
        names_in(&f.dir, "agentflow.db."),
        ["agentflow.db.go-backup"]
    );
    let backup = f.dir.join("agentflow.db.go-backup");
    let left_behind = "SELECT count(*) FROM project_docs WHERE namespace_id = 'deleted'";
    assert_eq!(number_in(&backup, left_behind), 1);
    assert_eq!(
        number_in(&f.db, "SELECT count(*) FROM pragma_foreign_key_check"),
        0
    );
    assert_private(&backup);
    assert_private(&f.db);
    assert!(
        !f.repo.exists() && !f.dir.join("trees").exists(),
        "the upgrade touches no repository"
    );
}

#[test]
fn an_earlier_backup_is_not_overwritten() {
    let f = with_database(&[GO]);
    f.write(&f.dir, &[("agentflow.db.go-backup", "of another database")]);
    f.call("namespace_get", json!({}));
    assert_eq!(
        fs::read_to_string(f.dir.join("agentflow.db.go-backup")).unwrap(),
        "of another database"
    );
    assert_eq!(
        number_in(
            &f.dir.join("agentflow.db.go-backup-2"),
            "SELECT count(*) FROM project_docs"
        ),
        2
    );
}

#[test]
fn a_kill_in_mid_upgrade_leaves_the_go_database_and_the_next_start_finishes() {
    let f = with_database(&[GO]);
    // While this reader is open, the upgrade can write but cannot commit.
    let reader = f.sql();
    reader
        .execute_batch("BEGIN; SELECT count(*) FROM tasks")
        .unwrap();
    let mut server = f.client();
    server.send_call("namespace_list", json!({}));
    wait_until("the upgrade writes", || {
        f.dir.join("agentflow.db-journal").exists()
    });
    server.kill();
    drop(reader);
    assert_eq!(number_in(&f.db, "SELECT count(*) FROM project_docs"), 2);

    assert_eq!(f.call("task_list", json!({}))["total"], 5);
    assert_eq!(
        names_in(&f.dir, "agentflow.db."),
        ["agentflow.db.go-backup"]
    );
}

#[test]
#[cfg(unix)]
fn an_upgrade_that_runs_out_of_room_leaves_the_file_as_it_was() {
    let f = with_database(&[GO]);
    let before = fs::read(&f.db).unwrap();
    // The limit is in blocks of 512 bytes. It leaves room for the backup, but not for both sets of
    // tables.
    let script = format!(
        "trap '' XFSZ; ulimit -f {}; exec \"$0\" call namespace_list",
        before.len() / 512 + 8
    );
    let run = Run::of(
        f.program("sh")
            .args(["-c", &script, env!("CARGO_BIN_EXE_agentflow")]),
    );
    assert!(run.code == 1 && run.stderr.contains("space"), "{run:?}");
    assert!(fs::read(&f.db).unwrap() == before);
    assert_eq!(
        names_in(&f.dir, "agentflow.db"),
        ["agentflow.db", "agentflow.db.go-backup"]
    );
    assert_eq!(f.call("task_list", json!({}))["total"], 5);
}

/// Creates the repository that the Go fixture refers to, and the worktree that its tasks share.
fn in_flight() -> (Fixture, PathBuf) {
    let f = Fixture::new();
    f.make_repo();
    let shared = f.dir.join("trees/rain");
    f.git(&[
        "worktree",
        "add",
        "-q",
        "-b",
        "feat/rain",
        shared.to_str().unwrap(),
    ]);
    let commit = f.commit(&shared, &[("total.c", "sum\n")]);
    build(&f, &f.db, &[&GO.replace("@COMMIT@", &commit)]);
    (f, shared)
}

#[test]
fn work_in_flight_finishes_in_the_shared_worktree_which_stays() {
    let (f, shared) = in_flight();
    let lease =
        json!({"worktree_path": shared, "status": "clean", "lease_holder_agent_id": "agent-7"});
    assert_contains(&f.call("worktree_get", json!({"task_id": "alert"})), lease);
    assert_eq!(f.transition("total", "pass")["state"], "done");

    let commit = f.commit(&shared, &[("alert.c", "siren\n")]);
    assert_eq!(f.submit("alert")["metadata"]["review.commit"], commit);
    assert_eq!(f.transition("alert", "pass")["state"], "done");

    let claim = f.call("task_claim", json!({"task_id": "units"}));
    assert_eq!(claim["worktree_path"], json!(shared));
    assert!(
        claim["briefing"]
            .as_str()
            .unwrap()
            .contains("rounds the wrong way"),
        "{claim}"
    );
    for task in ["units", "chart"] {
        f.transition(task, "cancel");
    }
    f.call("dag_merge", json!({"dag_id": "rain"}));
    assert_eq!(f.files("main"), ["README.md", "alert.c", "total.c"]);
    f.call("namespace_delete", json!({"confirm": true}));
    assert_eq!(
        f.git_in(&shared, &["rev-parse", "HEAD", "--abbrev-ref", "HEAD"]),
        format!("{commit}\nfeat/rain")
    );
}

#[test]
fn work_in_flight_keeps_its_earlier_commits_in_the_diff_through_a_reassignment() {
    let (f, shared) = in_flight();
    f.commit(&shared, &[("alert.c", "siren\n")]);
    f.transition("alert", "reassign");
    f.call("task_claim", json!({"task_id": "alert"}));
    f.commit(&shared, &[("mute.c", "off\n")]);
    let submitted = f.submit("alert");
    let diff = submitted["metadata"]["review.diff"].as_str().unwrap();
    assert!(
        diff.contains("+siren") && diff.contains("+off") && !diff.contains("total.c"),
        "{diff}"
    );
}

#[test]
fn a_later_task_lands_into_the_shared_worktree_without_harming_work_there() {
    let (f, shared) = in_flight();
    f.transition("total", "pass");
    assert_ne!(
        f.ready_for_review("chart", &[("chart.c", "bars\n")]),
        shared
    );
    f.write(
        &shared,
        &[("chart.c", "a draft\n"), ("alert.c", "half done\n")],
    );
    f.refused(
        "worktree_dirty",
        "task_transition",
        json!({"task_id": "chart", "transition": "pass"}),
    );
    assert_eq!(
        fs::read_to_string(shared.join("chart.c")).unwrap(),
        "a draft\n"
    );

    fs::remove_file(shared.join("chart.c")).unwrap();
    f.transition("chart", "pass");
    assert_eq!(
        fs::read_to_string(shared.join("chart.c")).unwrap(),
        "bars\n"
    );
    assert_eq!(f.git_in(&shared, &["status", "--porcelain"]), "?? alert.c");
}
