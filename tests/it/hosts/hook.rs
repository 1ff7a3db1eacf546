//! Sticky mode, the hooks and the status line.

use super::*;

const MODE: &str = ".claude/agentflow/mode.json";

fn command_json(f: &Fixture, args: &[&str]) -> Value {
    serde_json::from_str(&f.cli_ok(args)).unwrap()
}

/// Runs a hook as Claude Code does: from another directory, with JSON on stdin.
fn hook_with(f: &Fixture, name: &str, input: &str, env: &[(&str, &str)]) -> String {
    f.write(&f.dir, &[("input", input)]);
    let mut command = f.command(&["hook", name]);
    command
        .current_dir(&f.home)
        .stdin(fs::File::open(f.dir.join("input")).unwrap())
        .envs(env.iter().copied());
    Run::of(&mut command).ok()
}

fn hook(f: &Fixture, name: &str) -> String {
    hook_with(
        f,
        name,
        &json!({"cwd": f.repo}).to_string(),
        &[("NO_COLOR", "1")],
    )
}

#[test]
fn on_sets_what_is_given_and_off_keeps_it() {
    let f = with_hosts();
    f.write(&f.repo, &[(MODE, "\u{FEFF}{\"theirs\": [1]}\r\n")]);
    let on = command_json(
        &f,
        &[
            "hook",
            "on",
            "--namespace",
            "n",
            "--dag",
            "d",
            "--note",
            "先写测试",
        ],
    );
    assert_eq!(
        (&on["ok"], &on["action"], &on["path"]),
        (&json!(true), &json!("on"), &json!(f.repo.join(MODE)))
    );
    let since = on["mode"]["enabled_at"].as_str().unwrap();
    assert!(
        since.len() == "2026-01-02T03:04:05.678Z".len() && since.ends_with('Z'),
        "{since}"
    );
    let mut expected = json!({"theirs": [1], "enabled": true, "version": 1, "project_dir": f.repo, "namespace_id": "n",
        "dag_id": "d", "note": "先写测试", "enabled_at": since, "updated_at": since});
    assert_eq!(read_json(&f, f.repo.join(MODE)), expected);

    let again = command_json(&f, &["hook", "on", "--dag", "e"])["mode"].take();
    assert!(
        again["enabled_at"] == since && again["dag_id"] == "e" && again.get("note").is_none(),
        "{again}"
    );
    let off = command_json(&f, &["hook", "off"])["mode"].take();
    expected = json!({"theirs": [1], "enabled": false, "version": 1, "project_dir": f.repo, "dag_id": "e"});
    expected["updated_at"] = off["updated_at"].clone();
    assert_eq!(off, expected);
}

#[test]
fn status_reports_the_server_wherever_it_is_configured() {
    let f = with_hosts();
    let status = command_json(&f, &["hook", "status"]);
    assert_eq!(
        (&status["enabled"], &status["mcp"]["status"]),
        (&json!(false), &json!("missing"))
    );
    assert_eq!(status["readiness"]["user_prompt_hook_installed"], false);
    assert_eq!(
        command_json(&f, &["hook", "on"])["warnings"]
            .as_array()
            .unwrap()
            .len(),
        2
    );

    let servers =
        |command| json!({"mcpServers": {"agentflow": {"command": command, "args": ["stdio"]}}});
    let server_status = || command_json(&f, &["hook", "status"])["mcp"]["status"].take();
    f.write(&f.home, &[(STATE, &servers("/gone/agentflow").to_string())]);
    assert_eq!(server_status(), "broken_path");
    f.write(
        &f.repo,
        &[(".mcp.json", &servers("${NOT_SET:-git}").to_string())],
    );
    assert_eq!(
        server_status(),
        "configured",
        "a project's entry comes first, and PATH is searched"
    );
    edit_json(&f, STATE, |state| {
        state["projects"][f.repo.to_str().unwrap()] = servers("gone")
    });
    assert_eq!(server_status(), "broken_path");

    f.cli_ok(&["install", "claude", "--replace-mcp"]);
    let on = command_json(&f, &["hook", "on"]);
    let ready = json!({"settings_path": f.home.join(SETTINGS), "user_prompt_hook_installed": true, "statusline_installed": true});
    assert_eq!(
        (&on["readiness"], &on["warnings"], &on["mcp"]["paths_ok"]),
        (&ready, &json!([]), &json!(true))
    );
}

#[test]
fn the_prompt_hook_prints_only_while_the_mode_is_on_and_only_for_the_leader() {
    let f = with_hosts();
    assert_eq!(
        hook(&f, "prompt") + &hook(&f, "status-line") + &hook(&f, "session-start"),
        ""
    );
    f.cli_ok(&["hook", "on", "--dag", "search", "--note", "tests first"]);
    let output =
        serde_json::from_str::<Value>(&hook(&f, "prompt")).unwrap()["hookSpecificOutput"].take();
    assert_eq!(
        (&output["hookEventName"], &output["sessionTitle"]),
        (&json!("UserPromptSubmit"), &json!("agentflow:on"))
    );
    for word in [
        "flow_ping",
        "task_claim",
        "Config alert",
        "dag_id: search",
        "tests first",
    ] {
        assert!(
            output["additionalContext"].as_str().unwrap().contains(word),
            "{word}"
        );
    }
    assert_eq!(
        hook_with(
            &f,
            "prompt",
            &json!({"cwd": f.repo}).to_string(),
            &[("AGENTFLOW_AGENT_ID", "a")]
        ),
        ""
    );
    let named = hook_with(
        &f,
        "prompt",
        &json!({"cwd": f.repo, "session_title": "Mine"}).to_string(),
        &[],
    );
    assert!(
        named.contains("additionalContext") && !named.contains("sessionTitle"),
        "{named}"
    );
    assert!(!f.db.exists(), "hooks create no database");
}

#[test]
fn the_project_is_where_the_host_started_wherever_the_leader_has_gone_since() {
    let f = with_hosts();
    f.write(&f.repo, &[("src/a", "")]);
    Run::of(f.command(&["hook", "on"]).current_dir(f.repo.join("src"))).ok();
    let repo = f.repo.to_str().unwrap();
    let home = f.home.to_str().unwrap();
    for (input, variable, speaks) in [
        (
            json!({"workspace": {"project_dir": repo}, "cwd": home}).to_string(),
            home,
            true,
        ),
        (json!({"cwd": f.repo.join("src")}).to_string(), "", true),
        (json!({"cwd": home}).to_string(), repo, true),
        (json!({"cwd": repo}).to_string(), home, false),
        ("not JSON".to_owned(), repo, true),
        (String::new(), "", false),
    ] {
        assert_eq!(
            !hook_with(&f, "prompt", &input, &[("CLAUDE_PROJECT_DIR", variable)]).is_empty(),
            speaks,
            "{input}"
        );
    }
}

#[test]
fn a_folder_that_the_host_names_gets_a_mode_of_its_own() {
    let f = with_hosts();
    f.write(&f.repo, &[("web/a", "")]);
    hook_with(
        &f,
        "on",
        &json!({"workspace": {"project_dir": f.repo.join("web")}}).to_string(),
        &[],
    );
    assert!(f.repo.join("web").join(MODE).exists() && !f.repo.join(MODE).exists());
}

#[test]
fn no_fault_gives_an_exit_code_that_blocks_the_host() {
    let f = with_hosts();
    for args in [
        &["hook"][..],
        &["hook", "nonsense"],
        &["hook", "prompt", "--what"],
        &["hook", "on", "--dag"],
    ] {
        assert_eq!(f.cli_ok(args), "");
    }
    f.write(&f.repo, &[(MODE, "{\"enabled\": tr")]);
    assert_eq!(hook(&f, "prompt"), "");
    f.cli_ok(&["hook", "on"]);
    fs::write(
        &f.db,
        "not a database, though long enough to have the header of one".repeat(9),
    )
    .unwrap();
    assert_eq!(hook(&f, "status-line") + &hook(&f, "session-start"), "");
    fs::remove_dir_all(f.repo.join(".claude")).unwrap();
    f.write(&f.repo, &[(".claude", "a file in the way")]);
    assert_eq!(command_json(&f, &["hook", "on"])["ok"], false);
}

#[test]
fn input_that_never_ends_does_not_hang_a_hook() {
    let f = with_hosts();
    let mut child = f
        .command(&["hook", "prompt"])
        .stdin(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    wait_until("the hook ends", || child.try_wait().unwrap().is_some());
    assert!(child.wait().unwrap().success());
}

#[test]
fn the_status_line_is_live_and_reads_the_servers_database() {
    let f = Fixture::with_project(&[task("a", &[]), task("b", &["a"]), task("c", &[])]);
    f.call(
        "dag_update",
        json!({"dag_id": "d", "title": "搜索\u{1b}[2J\nbox"}),
    );
    f.cli_ok(&["install", "claude"]);
    f.cli_ok(&["hook", "on"]);
    f.start("a");
    let coloured = hook_with(
        &f,
        "status-line",
        &json!({"cwd": f.repo}).to_string(),
        &[("AGENTFLOW_DB_PATH", "")],
    );
    assert!(
        coloured.contains("\u{1b}[3") && coloured.contains("working:1"),
        "{coloured:?}"
    );
    assert!(
        coloured.contains("dag:搜索")
            && !coloured.contains("\u{1b}[2J")
            && coloured.lines().count() == 2
    );

    f.cli_ok(&["hook", "on", "--dag", "d"]);
    let lines = "agentflow:on · MCP:cfg · dag:d · working:1 · ready:1 · blocked:1\nexecute 0% · workers:1/3 · busy:dev\n";
    assert_eq!(hook(&f, "status-line"), lines);
    f.deliver("c");
    assert!(hook(&f, "status-line").contains("ready:0 · blocked:1\nexecute 33%"));

    f.cli_ok(&["hook", "on", "--namespace", "gone", "--dag", "x"]);
    assert_eq!(
        hook(&f, "status-line"),
        "agentflow:on · MCP:cfg · ns=gone · dag=x\n"
    );
    f.cli_ok(&["uninstall"]);
    assert!(hook(&f, "status-line").contains("MCP:missing · ns=gone · dag=x\nno server"));
}

#[test]
fn a_new_session_gets_the_projects_status_even_with_several_dags() {
    let f = Fixture::with_project(&[task("a", &[]), task("b", &["a"])]);
    f.call(
        "dag_create",
        json!({"dag_id": "later", "title": "Later", "branch": "feat/later"}),
    );
    f.start("a");
    let before = f.snapshot();
    let note = hook(&f, "session-start");
    for phrase in [
        "namespace \"p\"",
        "phase execute",
        "0 of 2 done",
        "DAG \"later\"",
        "Task \"a\"",
        "is executing",
        "resume",
    ] {
        assert!(note.contains(phrase), "{phrase} in {note}");
    }
    assert_eq!(f.snapshot(), before);
}
