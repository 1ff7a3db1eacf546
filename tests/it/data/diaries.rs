//! The diaries of workers and of the leader.

use super::{assert_contains, namespace};
use crate::support::*;

#[test]
fn a_days_writes_are_merged_and_also_kept_as_separate_entries() {
    let f = namespace();
    let write = |task: &str, content: &str| {
        let entry = json!({"worker_id": "dev", "date": "2026-05-04", "task_id": task, "content": content, "tags": "x"});
        f.call("worker_diary_write", entry)
    };
    let first = write("a", "first ");
    write("b", "second");
    let day = write("", "third");
    assert_contains(
        &day,
        json!({"content": "first \n---\nsecond\n---\nthird", "task_id": "b", "tags": ["x", "x", "x"],
            "created_at": first["created_at"],
            "entries": [{"task_id": "a", "content": "first "}, {"task_id": "b", "tags": ["x"]}, {"task_id": ""}]}),
    );
    assert_eq!(
        f.call(
            "worker_diary_get",
            json!({"worker_id": "dev", "date": "2026-05-04"})
        ),
        day
    );
    f.refused(
        "not_found",
        "worker_diary_get",
        json!({"worker_id": "dev2", "date": "2026-05-04"}),
    );
}

#[test]
fn a_brief_worker_write_replies_with_its_own_entry_and_keeps_the_rest() {
    let f = namespace();
    let write = |content| json!({"worker_id": "dev", "date": "2026-05-04", "content": content, "brief": true});
    f.call("worker_diary_write", write("first"));
    let reply = f.call("worker_diary_write", write("second"));
    assert_eq!(
        (&reply["content"], column(&reply["entries"], "content")),
        (&json!("second"), vec!["second"])
    );
    let day = f.call(
        "worker_diary_get",
        json!({"worker_id": "dev", "date": "2026-05-04"}),
    );
    assert_eq!(column(&day["entries"], "content"), ["first", "second"]);
}

#[test]
fn any_spelling_of_a_date_reaches_the_same_day() {
    let f = namespace();
    for date in [
        json!("2026/5/4"),
        json!("2026-05-05T03:00:00+08:00"),
        json!(20260504),
        json!(1777896000),
    ] {
        let worker = json!({"worker_id": "dev", "date": date, "content": "x"});
        let leader = json!({"date": date});
        assert_eq!(f.call("worker_diary_write", worker)["date"], "2026-05-04");
        assert_eq!(
            f.call("leader_diary_write", leader.clone())["date"],
            "2026-05-04"
        );
        assert_eq!(
            f.call(
                "worker_diary_get",
                json!({"worker_id": "dev", "date": date})
            )["date"],
            "2026-05-04"
        );
        assert_eq!(f.call("leader_diary_get", leader)["date"], "2026-05-04");
    }
}

#[test]
fn a_write_needs_a_real_date_and_a_registered_worker() {
    let f = namespace();
    for date in ["soon", "2026-02-29", "04/05/2026"] {
        f.refused(
            "invalid_argument",
            "leader_diary_write",
            json!({"date": date}),
        )
        .mentions(&["YYYY-MM-DD", date]);
        f.refused(
            "invalid_argument",
            "worker_diary_write",
            json!({"worker_id": "dev", "date": date, "content": "x"}),
        );
    }
    f.refused(
        "not_found",
        "worker_diary_write",
        json!({"worker_id": "who", "date": "2026-05-04", "content": "x"}),
    );
    assert_eq!(
        f.call("worker_diary_list", json!({"worker_id": "who"}))["diaries"],
        json!([])
    );
}

#[test]
fn days_are_listed_latest_first_and_in_pages() {
    let f = namespace();
    for date in ["2026-05-09", "2026-05-10", "2025-12-31"] {
        f.call(
            "worker_diary_write",
            json!({"worker_id": "dev", "date": date, "content": "x"}),
        );
        f.call("leader_diary_write", json!({"date": date}));
    }
    for tool in ["worker_diary_list", "leader_diary_list"] {
        let first = f.call(tool, json!({"worker_id": "dev", "limit": 2}));
        assert_eq!(
            column(&first["diaries"], "date"),
            ["2026-05-10", "2026-05-09"]
        );
        let rest = f.call(
            tool,
            json!({"worker_id": "dev", "brief": true, "cursor": first["next_cursor"]}),
        );
        assert_contains(
            &rest,
            json!({"diaries": [{"date": "2025-12-31"}], "total": 3, "next_cursor": null}),
        );
    }
    f.refused(
        "not_found",
        "leader_diary_get",
        json!({"date": "2026-05-11"}),
    )
    .mentions(&["2026-05-10"]);
}

#[test]
fn every_leader_entry_is_stamped_when_it_is_written() {
    let f = namespace();
    let note = json!({"type": "whim", "dag_id": "d", "task_id": "t", "title": "T", "content": " c ", "tags": ["x"]});
    let mut arguments = note.clone();
    arguments["date"] = json!("2026-05-04");
    f.call("leader_diary_write", arguments);
    let day = f.call("leader_diary_write", json!({"date": "2026-05-04"}));
    assert_contains(
        &day["entries"],
        json!([note, {"type": "", "dag_id": "", "tags": []}]),
    );
    assert_contains(
        &day["entries"],
        json!([{"timestamp": day["created_at"]}, {"timestamp": day["updated_at"]}]),
    );
}

#[test]
fn a_brief_leader_write_replies_with_its_own_entry_and_keeps_the_rest() {
    let f = namespace();
    f.call(
        "leader_diary_write",
        json!({"date": "2026-05-04", "title": "first"}),
    );
    let reply = f.call(
        "leader_diary_write",
        json!({"date": "2026-05-04", "title": "second", "brief": true}),
    );
    assert_eq!(column(&reply["entries"], "title"), ["second"]);
    let day = f.call("leader_diary_get", json!({"date": "2026-05-04"}));
    assert_eq!(column(&day["entries"], "title"), ["first", "second"]);
}

#[test]
fn an_old_entry_lets_a_task_be_submitted_only_if_it_is_about_that_task() {
    let f = Fixture::with_project(&[task("a", &[])]);
    let write = |worker: &str, task: &str| {
        f.call(
            "worker_diary_write",
            json!({"worker_id": worker, "date": "2020-01-01", "task_id": task, "content": "x"}),
        )
    };
    f.start("a");
    write("dev", "another");
    write("dev2", "a");
    f.refused(
        "diary_missing",
        "task_transition",
        json!({"task_id": "a", "transition": "submit"}),
    );
    write("dev", "a");
    assert_eq!(f.transition("a", "submit")["state"], "review_pending");
}
