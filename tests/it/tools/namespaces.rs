//! The namespace tools and `project_init`.

use crate::support::*;

#[test]
fn a_namespace_is_created_read_and_updated() {
    let f = Fixture::new();
    let made = f.call(
        "namespace_create",
        json!({"id": "p", "name": "Library", "metadata": {"floor": "2"}}),
    );
    assert_eq!(f.call("namespace_get", json!({})), made);
    let updated = f.call(
        "namespace_update",
        json!({"name": "", "metadata": {"wing": "east"}}),
    );
    assert_eq!(
        (&updated["name"], &updated["metadata"]),
        (&json!("Library"), &json!({"floor": "2", "wing": "east"}))
    );
    f.refused(
        "already_exists",
        "namespace_create",
        json!({"id": "p", "name": "Twin"}),
    );
    f.refused(
        "invalid_argument",
        "namespace_create",
        json!({"id": "a\tb", "name": "Tab"}),
    );
    f.refused(
        "limit_exceeded",
        "namespace_create",
        json!({"id": "x".repeat(129), "name": "Long"}),
    );
    f.refused(
        "not_found",
        "namespace_update",
        json!({"namespace_id": "P", "name": "x"}),
    )
    .mentions(&["\"p\""]);
}

#[test]
fn a_folder_is_bound_once_however_it_is_spelt() {
    let f = Fixture::with_project(&[]);
    f.write(&f.repo, &[("docs/a.md", "")]);
    let roundabout = f.repo.join("docs").join("..");
    f.refused(
        "already_exists",
        "project_init",
        json!({"project_id": "q", "workdir": f.repo.join("docs")}),
    );
    f.refused(
        "already_exists",
        "namespace_create",
        json!({"id": "q", "name": "Q", "metadata": {"workdir": roundabout}}),
    );
    f.call("namespace_create", json!({"id": "q", "name": "Q"}));
    f.refused(
        "already_exists",
        "namespace_update",
        json!({"namespace_id": "q", "metadata": {"workdir": f.repo}}),
    );
    assert_eq!(
        column(
            &f.call("namespace_list", json!({"workdir_contains": "REPO"}))["namespaces"],
            "id"
        ),
        ["p"]
    );
}

#[test]
fn deleting_asks_first_then_takes_every_record_and_no_file() {
    let f = Fixture::with_project(&[task("a", &[]), task("b", &["a"])]);
    let draft = f.start("a").join("draft.txt");
    std::fs::write(&draft, "unsaved").unwrap();
    let asked = f.call("namespace_delete", json!({"confirm": "yes"}));
    assert_eq!((&asked["tasks"], asked.get("deleted")), (&json!(2), None));
    assert_eq!(
        f.call("namespace_delete", json!({"confirm": true}))["deleted"],
        "p"
    );
    let rows_left: Vec<String> = f
        .snapshot()
        .into_iter()
        .filter(|line| line.contains("Text(\"p\")"))
        .collect();
    assert_eq!(rows_left, Vec::<String>::new());
    assert!(draft.exists());
}

#[test]
fn a_task_never_inherits_the_worktree_of_a_deleted_task_with_the_same_id() {
    let f = Fixture::with_project(&[task("a", &[])]);
    let first = f.start("a");
    f.commit(&first, &[("old.txt", "old")]);
    f.call("namespace_delete", json!({"confirm": "true"}));
    f.make_project(&[task("a", &[])]);
    assert!(!f.start("a").join("old.txt").exists());
    assert!(first.join("old.txt").exists());
}

#[test]
fn init_creates_a_repository_but_no_commit() {
    let f = Fixture::new();
    std::fs::create_dir(&f.repo).unwrap();
    f.refused(
        "invalid_argument",
        "project_init",
        json!({"project_id": "p", "workdir": f.dir.join("absent")}),
    );
    f.refused(
        "invalid_argument",
        "project_init",
        json!({"project_id": "p", "workdir": f.repo, "init_git": false}),
    );
    f.refused(
        "invalid_argument",
        "project_init",
        json!({"project_id": "p", "workdir": f.repo, "main_branch": "a b"}),
    );
    assert!(!f.repo.join(".git").exists());
    let args =
        json!({"project_id": "p", "workdir": f.repo, "main_branch": "trunk", "user_name": "Bot"});
    assert_eq!(f.call("project_init", args)["has_head_commit"], false);
    assert_eq!(
        [
            f.git(&["branch", "--show-current"]),
            f.git(&["config", "--local", "user.name"])
        ],
        ["trunk", "Bot"]
    );
    let status = f.call("git_status", json!({}));
    assert_eq!([&status["head_sha"], &status["status"]], ["", "dirty"]);
}

#[cfg(unix)]
#[test]
fn the_rules_file_is_not_written_through_a_link() {
    let f = Fixture::new();
    f.make_repo();
    f.write(&f.home, &[("precious", "mine")]);
    std::fs::create_dir(f.repo.join(".claude")).unwrap();
    std::os::unix::fs::symlink(
        f.home.join("precious"),
        f.repo.join(".claude/agentflow-git.md"),
    )
    .unwrap();
    f.make_project(&[]);
    assert_eq!(
        std::fs::read_to_string(f.home.join("precious")).unwrap(),
        "mine"
    );
}

#[test]
fn a_file_where_the_rules_folder_belongs_is_refused_before_a_repository_is_made() {
    let f = Fixture::new();
    f.write(&f.repo, &[(".claude", "")]);
    let refusal = f
        .try_call(
            "project_init",
            json!({"project_id": "p", "workdir": f.repo}),
        )
        .unwrap_err();
    assert_eq!(
        refusal.mentions(&[".claude is not a folder"]).code,
        "invalid_argument"
    );
    assert!(!f.repo.join(".git").exists());
}

#[test]
fn a_bare_namespace_with_a_workdir_gets_the_git_tools_and_its_default_branch() {
    let f = Fixture::new();
    f.make_repo();
    f.git(&["branch", "-m", "master"]);
    f.call("namespace_create", json!({"id": "p", "name": "P"}));
    f.refused("git", "git_status", json!({}))
        .mentions(&["workdir"]);
    f.call("namespace_update", json!({"metadata": {"workdir": f.repo}}));
    assert_eq!(f.call("git_status", json!({}))["branch"], "master");
    assert_eq!(
        f.call(
            "dag_create",
            json!({"dag_id": "d", "title": "D", "branch": "d"})
        )["base_branch"],
        "master"
    );
}
