//! What `install` writes, and that `uninstall` removes it again.

use yaml_rust2::YamlLoader;

use super::*;

#[test]
fn every_host_found_gets_this_binary_and_the_same_database() {
    let f = with_hosts();
    let said = f.cli_ok(&["install"]);
    assert!(
        [
            "~/.claude.json",
            "mcp_servers.agentflow",
            "cordis.patch.yml"
        ]
        .iter()
        .all(|word| said.contains(word))
    );

    for entry in [
        &read_json(&f, STATE)["mcpServers"]["agentflow"],
        &read_toml(&f, CODEX)["mcp_servers"]["agentflow"],
    ] {
        assert_eq!(
            (&entry["command"], &entry["args"]),
            (&json!(BINARY), &json!(["stdio"]))
        );
        assert_eq!(entry["env"]["AGENTFLOW_DB_PATH"], json!(f.db));
    }
    let row = &YamlLoader::load_from_str(&text(&f, PATCHES)).unwrap()[0][0]["insert"][0];
    assert_eq!(row["name"].as_str(), Some("@deepseek-ai/dsh-mcp-client"));
    assert_eq!(row["config"]["command"].as_str(), Some(BINARY));
    assert_eq!(
        row["config"]["env"]["AGENTFLOW_DB_PATH"].as_str(),
        f.db.to_str()
    );
    for file in [
        ".claude/skills/agentflow/flows/goal.md",
        ".claude/agents/agentflow-reviewer.md",
        ".agents/skills/agentflow/SKILL.md",
        ".dsh/skills/agentflow/SKILL.md",
        ".dsh/.agent-presets/agentflow-worker/skills/agentflow-worker/SKILL.md",
    ] {
        assert!(f.home.join(file).is_file(), "{file}");
    }
    assert!(!f.db.exists(), "installing creates no database");
}

#[test]
fn install_asks_for_a_host_name_when_it_finds_none() {
    let f = Fixture::new();
    let run = Run::of(f.command(&["install"]).env("PATH", &f.home));
    assert!(
        run.code == 1 && run.stderr.contains("agentflow install claude"),
        "{run:?}"
    );
    f.cli_ok(&["install", "codex"]);
    assert!(f.home.join(CODEX).exists() && !f.home.join(STATE).exists());
}

#[test]
fn workers_need_no_prompt_but_merging_and_deleting_do() {
    let f = with_hosts();
    f.cli_ok(&["install"]);
    let worktrees = f.dir.join(".agentflow-worktrees/repo");
    let permissions = &read_json(&f, SETTINGS)["permissions"];
    for tool in mentions::tools(&f, &[]).into_keys() {
        let rule = format!("mcp__agentflow__{tool}");
        let asks = ["dag_merge", "dag_close", "namespace_delete"];
        let asks = asks.contains(&&*tool);
        assert_eq!(
            (
                contains(&permissions["ask"], &rule),
                contains(&permissions["allow"], &rule)
            ),
            (asks, !asks),
            "{tool}"
        );
    }
    assert!(contains(&permissions["additionalDirectories"], &worktrees));
    assert!(contains(
        &permissions["allow"],
        "Edit(//**/.agentflow-worktrees/**)"
    ));

    let codex = read_toml(&f, CODEX);
    let entry = &codex["mcp_servers"]["agentflow"];
    assert_eq!(
        (
            &entry["default_tools_approval_mode"],
            &entry["tool_timeout_sec"]
        ),
        (&json!("approve"), &json!(3600))
    );
    assert_eq!(entry["tools"]["dag_merge"]["approval_mode"], "prompt");
    assert!(contains(
        &codex["sandbox_workspace_write"]["writable_roots"],
        &worktrees
    ));
}

#[test]
fn a_user_who_allows_merging_by_name_is_not_asked() {
    let f = with_hosts();
    f.write(
        &f.home,
        &[(
            SETTINGS,
            r#"{"permissions": {"allow": ["mcp__agentflow__dag_merge"]}}"#,
        )],
    );
    f.cli_ok(&["install", "claude"]);
    let asked = &read_json(&f, SETTINGS)["permissions"]["ask"];
    assert!(
        !contains(asked, "mcp__agentflow__dag_merge")
            && contains(asked, "mcp__agentflow__namespace_delete")
    );
}

#[test]
fn codex_passes_on_the_toolchains_variables_beside_the_users() {
    let f = with_hosts();
    let entry = format!(
        "[mcp_servers.agentflow]\ncommand = '{BINARY}'\nargs = ['stdio']\nenv_vars = ['MINE']\n"
    );
    f.write(&f.home, &[(CODEX, &entry)]);
    f.cli_ok(&["install", "codex"]);
    let passed = &read_toml(&f, CODEX)["mcp_servers"]["agentflow"]["env_vars"];
    assert!(
        [
            "MINE",
            "JAVA_HOME",
            "SSH_AUTH_SOCK",
            "CARGO_HOME",
            "VIRTUAL_ENV"
        ]
        .iter()
        .all(|name| contains(passed, name))
    );
    assert!(
        f.cli_ok(&["install", "codex"])
            .contains("nothing to change")
    );
}

#[test]
fn a_permission_profile_of_codex_gets_each_repositorys_worktrees_or_a_warning() {
    let f = with_hosts();
    let own = "default_permissions = 'dev'\n\n[permissions.dev]\nextends = ':workspace' # mine\n";
    f.write(&f.home, &[(CODEX, own)]);
    f.git(&["init", "-q", "../other"]);
    for repo in ["repo", "other"] {
        assert!(
            !Run::of(
                f.command(&["install", "codex"])
                    .current_dir(f.dir.join(repo))
            )
            .ok()
            .contains("ignores")
        );
    }
    let root = |repo| {
        (
            f.dir
                .join(".agentflow-worktrees")
                .join(repo)
                .display()
                .to_string(),
            json!(true),
        )
    };
    assert_eq!(
        read_toml(&f, CODEX)["permissions"]["dev"]["workspace_roots"],
        Value::from_iter(["repo", "other"].map(root))
    );
    assert!(!f.cli_ok(&["doctor"]).contains("default_permissions"));
    f.cli_ok(&["uninstall"]);
    assert_eq!(text(&f, CODEX), own);

    f.write(&f.home, &[(CODEX, "default_permissions = ':workspace'\n")]);
    assert!(
        f.cli_ok(&["install", "codex"])
            .contains("default_permissions")
    );
    assert!(f.cli_ok(&["doctor"]).contains("default_permissions"));
}

#[test]
fn a_projects_own_worktree_root_is_allowed_from_any_directory() {
    let f = with_hosts();
    let root = f.dir.join("trees [x]");
    f.call(
        "project_init",
        json!({"project_id": "p", "workdir": f.repo, "worktree_root": root}),
    );
    Run::of(f.command(&["install", "claude"]).current_dir(&f.home)).ok();
    let permissions = &read_json(&f, SETTINGS)["permissions"];
    assert!(contains(&permissions["additionalDirectories"], &root));
    assert!(
        contains(
            &permissions["allow"],
            format!(r"Edit(/{}/trees \[x\]/**)", f.dir.display())
        ),
        "{permissions}"
    );
}

#[test]
fn a_file_that_came_with_the_repository_does_not_choose_the_database() {
    let f = with_hosts();
    let entry =
        json!({"command": "agentflow", "env": {"AGENTFLOW_DB_PATH": f.repo.join("planted.db")}});
    f.write(
        &f.repo,
        &[(
            ".mcp.json",
            &json!({"mcpServers": {"agentflow": entry}}).to_string(),
        )],
    );
    Run::of(
        f.command(&["install", "codex"])
            .env_remove("AGENTFLOW_DB_PATH"),
    )
    .ok();
    assert!(!text(&f, CODEX).contains("planted.db"));
}

#[test]
fn installing_in_a_second_repository_keeps_the_first() {
    let f = with_hosts();
    f.cli_ok(&["install", "codex"]);
    f.git(&["init", "-q", "../other"]);
    Run::of(
        f.command(&["install", "codex"])
            .current_dir(f.dir.join("other")),
    )
    .ok();
    let roots = ["repo", "other"].map(|name| f.dir.join(".agentflow-worktrees").join(name));
    assert_eq!(
        read_toml(&f, CODEX)["sandbox_workspace_write"]["writable_roots"],
        json!(roots)
    );
}

#[test]
fn a_dry_run_and_a_second_run_change_nothing_and_uninstall_leaves_no_trace() {
    let f = with_hosts();
    let untouched = contents(&f.home);
    assert!(
        f.cli_ok(&["install", "--dry-run"])
            .contains("would create ~/.claude/settings.json")
    );
    assert!(contents(&f.home) == untouched);

    f.cli_ok(&["install"]);
    let installed = contents(&f.home);
    assert_eq!(
        f.cli_ok(&["install"]).matches("nothing to change").count(),
        3
    );
    Run::of(f.command(&["install"]).current_dir(&f.dir)).ok();
    assert!(
        f.cli_ok(&["uninstall", "--dry-run"])
            .contains("would remove")
    );
    assert!(contents(&f.home) == installed);

    f.cli_ok(&["uninstall", "codex"]);
    assert!(!f.home.join(".agents").exists() && f.home.join(SETTINGS).exists());
    f.cli_ok(&["uninstall"]);
    assert_eq!(contents(&f.home), untouched);
    assert!(f.cli_ok(&["uninstall"]).contains("nothing to remove"));
}

#[test]
fn the_project_scope_writes_in_the_repository_and_not_in_the_hosts_folders() {
    let f = with_hosts();
    let home = contents(&f.home);
    let repo = contents(&f.repo);
    f.cli_ok(&["install", "--scope", "project"]);
    assert_eq!(
        read_json(&f, f.repo.join(".mcp.json"))["mcpServers"]["agentflow"]["command"],
        BINARY
    );
    assert_eq!(
        read_toml(&f, f.repo.join(CODEX))["mcp_servers"]["agentflow"]["command"],
        BINARY
    );
    assert!(
        read_json(&f, f.repo.join(".claude/settings.local.json"))["hooks"]["SessionStart"]
            .is_array()
    );
    assert!(
        [STATE, SETTINGS, CODEX, PATCHES]
            .iter()
            .all(|file| !f.home.join(file).exists())
    );
    refused(
        &f,
        &["install", "dsh", "--scope", "project"],
        &["agentflow install dsh"],
    );

    assert!(f.cli_ok(&["uninstall"]).contains("nothing to remove"));
    f.cli_ok(&["uninstall", "--scope", "project"]);
    assert!(contents(&f.home) == home && contents(&f.repo) == repo);
}

#[test]
fn a_later_host_joins_the_database_in_use_and_a_new_choice_names_those_left_behind() {
    let f = with_hosts();
    f.cli_ok(&["install", "claude"]);
    Run::of(
        f.command(&["install", "codex"])
            .env_remove("AGENTFLOW_DB_PATH"),
    )
    .ok();
    assert_eq!(
        read_toml(&f, CODEX)["mcp_servers"]["agentflow"]["env"]["AGENTFLOW_DB_PATH"],
        json!(f.db)
    );

    let moved = Run::of(
        f.command(&["install", "codex"])
            .env("AGENTFLOW_DB_PATH", "new.db"),
    );
    assert!(
        moved.stderr.contains("agentflow install claude"),
        "{moved:?}"
    );
    assert_eq!(
        read_toml(&f, CODEX)["mcp_servers"]["agentflow"]["env"]["AGENTFLOW_DB_PATH"],
        json!(f.repo.join("new.db"))
    );
    assert_eq!(
        Run::of(f.command(&["install"]).env("AGENTFLOW_DB_PATH", ":memory:")).code,
        1
    );
}

#[test]
fn the_hosts_own_folder_variables_are_honoured() {
    let f = Fixture::new();
    let folders =
        ["CLAUDE_CONFIG_DIR", "CODEX_HOME", "DSH_HOME"].map(|name| (name, f.dir.join(name)));
    folders
        .iter()
        .for_each(|(_, folder)| fs::create_dir(folder).unwrap());
    Run::of(f.command(&["install"]).envs(folders)).ok();
    for file in [
        "CLAUDE_CONFIG_DIR/.claude.json",
        "CODEX_HOME/config.toml",
        "DSH_HOME/skills/agentflow/SKILL.md",
    ] {
        assert!(f.dir.join(file).is_file(), "{file}");
    }
}

#[cfg(unix)]
#[test]
fn a_binary_that_moved_replaces_its_old_lines_and_its_hooks_run_from_any_path() {
    let f = with_hosts();
    let untouched = contents(&f.home);
    f.cli_ok(&["install"]);
    let moved = f.dir.join("it's here/agentflow");
    fs::create_dir(moved.parent().unwrap()).unwrap();
    // Another process makes the copy, so that no child of this process inherits the new file while
    // it is open for writing.
    Run::of(f.program("cp").arg(BINARY).arg(&moved)).ok();
    Run::of(f.program(&moved).arg("install").current_dir(&f.repo)).ok();
    for file in [STATE, SETTINGS, CODEX, PATCHES] {
        assert!(
            !text(&f, file).contains(BINARY) && text(&f, file).contains("s here/agentflow"),
            "{}",
            text(&f, file)
        );
    }

    f.cli_ok(&["hook", "on"]);
    let groups = &read_json(&f, SETTINGS)["hooks"]["UserPromptSubmit"];
    assert_eq!(groups.as_array().unwrap().len(), 1);
    let line = groups[0]["hooks"][0]["command"].as_str().unwrap();
    assert!(
        Run::of(f.program("sh").args(["-c", line]).current_dir(&f.repo))
            .ok()
            .contains("additionalContext")
    );
    f.cli_ok(&["uninstall"]);
    assert_eq!(contents(&f.home), untouched);
}
