//! A host's configuration files belong to the user. Their content and formatting must survive
//! `install` and `uninstall`.

use super::*;

const THEIRS: [(&str, &str); 4] = [
    (
        STATE,
        "{\n\t\"big\": 12345678901234567890123,\n\t\"mcpServers\": {\n\t\t\"other\": {\"command\": \"caf\\u00e9\"}\n\t}\n}",
    ),
    (
        SETTINGS,
        r#"{
    "statusLine": {"type": "command", "command": "mine.sh"},
    "hooks": {"UserPromptSubmit": [{"hooks": [{"type": "command", "command": "log.sh"}]}]},
    "permissions": {"allow": ["mcp__agentflow__task_get"], "deny": []}
}
"#,
    ),
    (
        CODEX,
        "# 我的设置\nmodel   = 'big' # best\n\n[mcp_servers.other]\ncommand = \"x\"\n\n# the end\n",
    ),
    (
        PATCHES,
        "# mine\n- id: tool-web # off\n  disabled: !!js process.platform === 'win32'\n",
    ),
];

fn with_their_files() -> Fixture {
    let f = with_hosts();
    f.write(&f.home, &THEIRS);
    f
}

#[test]
fn entries_comments_hooks_and_the_status_line_survive() {
    let f = with_their_files();
    let said = f.cli_ok(&["install"]);
    assert!(said.contains("Kept your status line"));
    let backup = said
        .lines()
        .find_map(|line| line.trim().strip_prefix("backup: ~/"))
        .unwrap();
    assert_eq!(text(&f, backup), THEIRS[0].1);

    let settings = read_json(&f, SETTINGS);
    assert_eq!(settings["statusLine"]["command"], "mine.sh");
    assert_eq!(
        settings["hooks"]["UserPromptSubmit"][0]["hooks"][0]["command"],
        "log.sh"
    );
    assert_eq!(
        text(&f, SETTINGS)
            .matches("mcp__agentflow__task_get\"")
            .count(),
        1
    );
    assert!(
        text(&f, STATE).contains("\t\"big\": 12345678901234567890123,\n")
            && text(&f, STATE).contains("caf\\u00e9")
    );
    for (file, theirs) in &THEIRS[2..] {
        assert!(
            theirs
                .lines()
                .all(|line| text(&f, file).lines().any(|kept| kept == line)),
            "{}",
            text(&f, file)
        );
    }
}

#[test]
fn a_file_keeps_its_encoding_and_is_restored_byte_for_byte() {
    for (mark, line_end) in [
        ("", "\n"),
        ("\u{FEFF}", "\n"),
        ("", "\r\n"),
        ("\u{FEFF}", "\r\n"),
    ] {
        let f = with_hosts();
        for (file, theirs) in THEIRS {
            f.write(
                &f.home,
                &[(file, &format!("{mark}{}", theirs.replace('\n', line_end)))],
            );
        }
        let before = contents(&f.home);
        f.cli_ok(&["install"]);
        for now in THEIRS.map(|(file, _)| text(&f, file)) {
            assert!(
                now.contains(BINARY) && now.starts_with('\u{FEFF}') != mark.is_empty(),
                "{now}"
            );
            assert_eq!(
                now.matches(line_end).count(),
                now.matches('\n').count(),
                "{now}"
            );
        }
        f.cli_ok(&["uninstall"]);
        assert_eq!(contents(&f.home), before);
    }
}

#[test]
fn other_layouts_are_edited_too() {
    for (host, file, theirs) in [
        ("claude", SETTINGS, ""),
        (
            "claude",
            SETTINGS,
            r#"{"permissions":{"allow":[]},"hooks":null}"#,
        ),
        (
            "codex",
            CODEX,
            "mcp_servers = { other = { command = 'x' } }\n",
        ),
        (
            "codex",
            CODEX,
            "mcp_servers.other.command = 'x'\nwhen = 2026-01-02\nsandbox_workspace_write.writable_roots = ['/a']",
        ),
        ("dsh", PATCHES, "# Your patches\n[]\n"),
        (
            "dsh",
            PATCHES,
            "---\n  - id: a\n    config:\n      list:\n      - 1.5",
        ),
    ] {
        let f = with_hosts();
        f.write(&f.home, &[(file, theirs)]);
        f.cli_ok(&["install", host]);
        assert!(
            text(&f, file).contains(BINARY)
                && f.cli_ok(&["install", host]).contains("nothing to change"),
            "{theirs}"
        );
        f.cli_ok(&["uninstall"]);
        assert_eq!(text(&f, file), theirs);
    }
}

#[test]
fn uninstall_keeps_what_was_changed_meanwhile() {
    let f = with_their_files();
    let mut expected = read_json(&f, SETTINGS);
    f.cli_ok(&["install"]);
    let late = json!({"type": "command", "command": "late.sh"});
    edit_json(&f, SETTINGS, |settings| {
        settings["permissions"]["allow"]
            .as_array_mut()
            .unwrap()
            .push(json!("Bash(ls)"));
        settings["hooks"]["SessionStart"][0]["hooks"]
            .as_array_mut()
            .unwrap()
            .push(late.clone());
        settings["hooks"]["UserPromptSubmit"][1]["hooks"][0]["timeout"] = json!(9);
    });
    edit_json(&f, STATE, |state| {
        state["mcpServers"]["agentflow"]["args"] = json!(["stdio", "--core"])
    });
    let commented = text(&f, CODEX).replace(
        "[mcp_servers.agentflow]",
        "# timeout = 3\n[mcp_servers.agentflow]",
    );
    f.write(
        &f.home,
        &[
            (CODEX, &commented),
            (PATCHES, &(text(&f, PATCHES) + "- id: late\n")),
        ],
    );
    assert_eq!(
        f.cli_ok(&["install"]).matches("nothing to change").count(),
        3,
        "tuning is not undone"
    );

    // An install that writes again must not mistake the user's changes for its own.
    Run::of(
        f.command(&["install"])
            .env("AGENTFLOW_DB_PATH", f.dir.join("new.db")),
    )
    .ok();
    assert_eq!(
        read_json(&f, STATE)["mcpServers"]["agentflow"]["args"],
        json!(["stdio", "--core"])
    );
    f.cli_ok(&["uninstall"]);
    expected["permissions"]["allow"] = json!(["mcp__agentflow__task_get", "Bash(ls)"]);
    expected["hooks"]["SessionStart"] = json!([{"hooks": [late]}]);
    assert_eq!(read_json(&f, SETTINGS), expected);
    assert!(!text(&f, STATE).contains("agentflow") && text(&f, STATE).contains("other"));
    assert_eq!(text(&f, CODEX), format!("{}\n# timeout = 3\n", THEIRS[2].1));
    assert_eq!(text(&f, PATCHES), format!("{}- id: late\n", THEIRS[3].1));
}

#[test]
fn a_config_that_cannot_be_read_is_left_alone_with_its_whole_host() {
    let utf16: Vec<u8> = "\u{FEFF}{}"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    for (host, file, bytes, cause) in [
        ("claude", SETTINGS, &b"{\n\"a\": }"[..], "line 2"),
        ("claude", SETTINGS, b"// mine\n{}", "comments"),
        ("claude", SETTINGS, br#"{"hooks": []}"#, "hooks is not"),
        (
            "claude",
            SETTINGS,
            br#"{"permissions": {}, "permissions": {"allow": ["x"]}}"#,
            "duplicate key",
        ),
        ("claude", STATE, &utf16, "UTF-16"),
        ("claude", STATE, b"[]", "an object"),
        ("codex", CODEX, b"a = 1\nb =\n", "line 2"),
        ("codex", CODEX, b"# caf\xE9\n", "not UTF-8"),
        ("dsh", PATCHES, b"- a: [\n", "YAML"),
        ("dsh", PATCHES, b"[{id: a}]\n", "brackets"),
    ] {
        let f = with_their_files();
        fs::write(f.home.join(file), bytes).unwrap();
        refused(&f, &["install", host], &[file, cause]);
    }
}

#[test]
fn one_broken_host_does_not_block_the_others() {
    let f = with_hosts();
    f.write(&f.home, &[(SETTINGS, "{")]);
    assert_eq!(f.cli(&["install"]).code, 1);
    assert!(text(&f, CODEX).contains(BINARY) && !f.home.join(STATE).exists());
}

#[test]
fn another_programs_entry_is_replaced_only_on_request_and_comes_back() {
    for (host, file, theirs) in [
        (
            "claude",
            STATE,
            r#"{"mcpServers": {"agentflow": {"command": "/opt/old", "args": ["stdio"]}}}"#,
        ),
        (
            "codex",
            CODEX,
            "[mcp_servers.agentflow]\ncommand = \"/opt/old\" # Go\n",
        ),
        (
            "dsh",
            PATCHES,
            "- insert:\n    - id: mcp-agentflow\n      config: {command: /opt/old}\n",
        ),
    ] {
        let f = with_hosts();
        f.write(&f.home, &[(file, theirs)]);
        refused(&f, &["install", host], &["/opt/old", "--replace-mcp"]);
        f.cli_ok(&["install", host, "--replace-mcp"]);
        assert!(
            text(&f, file).contains(BINARY)
                && f.cli_ok(&["install", host]).contains("nothing to change")
        );
        f.write(&f.home, &[(file, &(text(&f, file) + "\n"))]);
        f.cli_ok(&["uninstall"]);
        assert!(
            text(&f, file).contains("/opt/old") && !text(&f, file).contains(BINARY),
            "{}",
            text(&f, file)
        );
    }
}

#[test]
fn an_entry_the_user_made_for_this_binary_is_completed_and_not_removed() {
    let f = with_hosts();
    let mut theirs =
        json!({"mcpServers": {"agentflow": {"command": BINARY, "args": ["stdio", "--core"]}}});
    f.write(&f.home, &[(STATE, &theirs.to_string())]);
    f.cli_ok(&["install", "claude"]);
    assert_eq!(
        read_json(&f, STATE)["mcpServers"]["agentflow"]["env"]["AGENTFLOW_DB_PATH"],
        json!(f.db)
    );
    edit_json(&f, STATE, |state| {
        state["mcpServers"]["agentflow"]["env"]["AGENTFLOW_LOG"] = json!("debug")
    });
    f.cli_ok(&["uninstall"]);
    theirs["mcpServers"]["agentflow"]["env"] = json!({"AGENTFLOW_LOG": "debug"});
    assert_eq!(read_json(&f, STATE), theirs);
}

#[test]
fn a_foreign_or_edited_skill_is_never_lost() {
    let f = with_hosts();
    let skill = ".agents/skills/agentflow/SKILL.md";
    let flow = ".agents/skills/agentflow/flows/goal.md";
    f.write(&f.home, &[(skill, "theirs")]);
    refused(&f, &["install", "codex"], &["SKILL.md", "--replace-skill"]);
    f.cli_ok(&["install", "codex", "--replace-skill"]);
    assert!(text(&f, skill).starts_with("---"));

    f.write(&f.home, &[(flow, "edited")]);
    refused(&f, &["install", "codex"], &["goal.md has been edited"]);
    assert!(
        f.cli_ok(&["uninstall"])
            .contains("goal.md, which has been edited")
    );
    assert_eq!([text(&f, skill), text(&f, flow)], ["theirs", "edited"]);
}

#[cfg(unix)]
#[test]
fn links_and_modes_survive() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let f = with_hosts();
    f.write(
        &f.home,
        &[
            ("dotfiles/settings.json", "{}\n"),
            ("dotfiles/codex.toml", "# mine\n"),
            ("dotfiles/skills/keep", ""),
        ],
    );
    let mode = |file: &str| {
        fs::metadata(f.home.join(file))
            .unwrap()
            .permissions()
            .mode()
            & 0o777
    };
    let chmod = |file: &str, mode| {
        fs::set_permissions(f.home.join(file), fs::Permissions::from_mode(mode)).unwrap()
    };
    symlink("../dotfiles/settings.json", f.home.join(SETTINGS)).unwrap();
    symlink("dotfiles/not-yet.json", f.home.join(STATE)).unwrap();
    fs::hard_link(f.home.join("dotfiles/codex.toml"), f.home.join(CODEX)).unwrap();
    fs::create_dir(f.home.join(".agents")).unwrap();
    for shared in [".claude/skills", ".agents/skills"] {
        symlink("../dotfiles/skills", f.home.join(shared)).unwrap();
    }
    chmod(SETTINGS, 0o440);
    refused(&f, &["install", "claude"], &["read-only"]);
    chmod(SETTINGS, 0o640);
    let before = contents(&f.home);

    f.cli_ok(&["install"]);
    assert!(
        ["settings.json", "not-yet.json", "codex.toml"]
            .iter()
            .all(|file| text(&f, format!("dotfiles/{file}")).contains(BINARY))
    );
    assert_eq!([mode(SETTINGS), mode(STATE)], [0o640, 0o600]);
    f.cli_ok(&["uninstall", "claude"]);
    assert!(
        f.home.join(".agents/skills/agentflow/SKILL.md").exists(),
        "Codex still uses the shared skill"
    );
    f.cli_ok(&["uninstall"]);
    assert_eq!(contents(&f.home), before);
    assert!(
        f.home.join(SETTINGS).is_symlink()
            && f.home.join(STATE).is_symlink()
            && mode(SETTINGS) == 0o640
    );
}
