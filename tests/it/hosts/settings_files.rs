//! The hosts that need only an entry in a JSON file: Copilot CLI, Cursor, Gemini CLI and OpenCode.

use super::*;

const OPENCODE: &str = ".config/opencode/opencode.jsonc";
/// For each host: its name, the user's file, the project's file, and the key that lists the
/// servers.
const HOSTS: [(&str, &str, &str, &str); 4] = [
    (
        "copilot",
        ".copilot/mcp-config.json",
        ".github/mcp.json",
        "mcpServers",
    ),
    (
        "cursor",
        ".cursor/mcp.json",
        ".cursor/mcp.json",
        "mcpServers",
    ),
    (
        "gemini",
        ".gemini/settings.json",
        ".gemini/settings.json",
        "mcpServers",
    ),
    ("opencode", OPENCODE, "opencode.jsonc", "mcp"),
];

fn in_a_repository() -> Fixture {
    let f = Fixture::new();
    f.make_repo();
    f
}

#[test]
fn each_host_is_found_by_its_folder_and_gets_an_entry_in_its_own_format() {
    let f = in_a_repository();
    HOSTS
        .iter()
        .for_each(|(_, file, ..)| fs::create_dir_all(f.home.join(file).parent().unwrap()).unwrap());
    let untouched = contents(&f.home);
    f.cli_ok(&["install"]);
    let env = json!({"AGENTFLOW_DB_PATH": f.db});
    let timeout = 3_600_000;
    let expected = [
        json!({"command": BINARY, "args": ["stdio"], "env": env, "type": "local", "tools": ["*"], "timeout": timeout}),
        json!({"command": BINARY, "args": ["stdio"], "env": env, "type": "stdio"}),
        json!({"command": BINARY, "args": ["stdio"], "env": env, "timeout": timeout}),
        json!({"command": [BINARY, "stdio"], "environment": env, "type": "local", "timeout": timeout}),
    ];
    for ((_, file, _, key), entry) in HOSTS.into_iter().zip(expected) {
        assert_eq!(read_json(&f, file)[key]["agentflow"], entry);
    }
    assert_eq!(
        read_json(&f, OPENCODE)["permission"]["agentflow_dag_merge"],
        "ask"
    );
    let checked = f.cli_ok(&["doctor"]);
    for title in ["Copilot CLI", "Cursor", "Gemini CLI", "OpenCode"] {
        assert!(
            checked.contains(&format!("ok       {title}: Set up in")),
            "{checked}"
        );
    }

    f.cli_ok(&["uninstall", "gemini"]);
    assert!(
        f.home.join(".agents/skills/agentflow/SKILL.md").is_file(),
        "the others still use the skill"
    );
    f.cli_ok(&["uninstall"]);
    assert_eq!(contents(&f.home), untouched);
}

#[test]
fn comments_and_other_servers_survive_even_when_the_file_is_edited_in_between() {
    for (host, file, _, key) in HOSTS {
        let f = in_a_repository();
        let mine = format!(
            "// 我的设置\r\n{{\r\n\t/* first */\r\n\t\"{key}\": {{\r\n\t\t\"other\": {{\"url\": \"http://x//y\"}}, // last\r\n\t}},\r\n\t\"theme\": \"dark\",\r\n}}\r\n"
        );
        f.write(&f.home, &[(file, &mine)]);
        f.cli_ok(&["install", host]);
        let installed = text(&f, file);
        assert!(
            installed.contains("agentflow") && mine.lines().all(|line| installed.contains(line)),
            "{installed}"
        );
        assert!(f.cli_ok(&["install", host]).contains("nothing to change"));

        f.write(
            &f.home,
            &[(
                file,
                &installed.replace("dark", "light").replacen(
                    "\"stdio\"",
                    "\"stdio\", \"--core\"",
                    1,
                ),
            )],
        );
        f.cli_ok(&["install", host]);
        assert!(text(&f, file).contains("--core"));
        f.cli_ok(&["uninstall", host]);
        assert_eq!(text(&f, file), mine.replace("dark", "light"), "{host}");
    }
}

#[test]
fn a_broken_file_or_a_strangers_entry_is_refused_and_the_doctor_finds_a_program_that_is_gone() {
    for (host, file, _, key) in HOSTS {
        let f = in_a_repository();
        f.write(&f.home, &[(file, "{\n\"a\": 1\n\"b\": 2}")]);
        refused(&f, &["install", host], &["not valid JSON", "line "]);
        let command = if host == "opencode" {
            json!(["/gone/old", "stdio"])
        } else {
            json!("/gone/old")
        };
        f.write(
            &f.home,
            &[(
                file,
                &json!({key: {"agentflow": {"command": command}}}).to_string(),
            )],
        );
        refused(&f, &["install", host], &["/gone/old", "--replace-mcp"]);
        let checked = f.cli(&["doctor"]);
        assert!(
            checked.code == 1
                && checked
                    .stdout
                    .contains(&format!("install {host} --replace-mcp")),
            "{checked:?}"
        );
        f.cli_ok(&["install", host, "--replace-mcp"]);
        f.cli_ok(&["doctor"]);
    }
}

#[test]
fn the_project_scope_and_the_hosts_own_variables_choose_the_file() {
    let f = in_a_repository();
    for (host, user, project, key) in HOSTS {
        f.cli_ok(&["install", host, "--scope", "project"]);
        assert!(
            read_json(&f, f.repo.join(project))[key]["agentflow"].is_object()
                && !f.home.join(user).exists()
        );
    }
    for (host, variable, file) in [
        ("copilot", "COPILOT_HOME", "mcp-config.json"),
        ("gemini", "GEMINI_CLI_HOME", ".gemini/settings.json"),
        ("opencode", "XDG_CONFIG_HOME", "opencode/opencode.jsonc"),
    ] {
        Run::of(
            f.command(&["install", host])
                .env(variable, f.dir.join(variable)),
        )
        .ok();
        assert!(f.dir.join(variable).join(file).is_file(), "{host}");
    }
}

#[test]
fn opencode_keeps_the_file_name_and_the_rules_that_the_user_chose() {
    let f = in_a_repository();
    let plain = ".config/opencode/opencode.json";
    f.write(
        &f.home,
        &[(plain, r#"{"permission": {"agentflow_dag_merge": "deny"}}"#)],
    );
    f.cli_ok(&["install", "opencode"]);
    let rules = &read_json(&f, plain)["permission"];
    assert_eq!(
        (
            &rules["agentflow_dag_merge"],
            &rules["agentflow_namespace_delete"]
        ),
        (&json!("deny"), &json!("ask"))
    );
    assert!(!f.home.join(OPENCODE).exists());

    edit_json(&f, plain, |settings| {
        settings["permission"] = json!("allow")
    });
    assert!(f.cli_ok(&["install", "opencode"]).contains("will not ask"));
    assert_eq!(read_json(&f, plain)["permission"], "allow");

    f.write(
        &f.repo,
        &[(
            "opencode.json",
            r#"{"mcp": {"agentflow": {"enabled": false}}}"#,
        )],
    );
    assert!(f.cli_ok(&["doctor"]).contains("switched off"));
}
