//! Tests of the commands that start agents.

use super::*;

#[test]
fn a_briefing_names_no_file_and_no_command_to_claude() {
    let launch = Launch {
        briefing: "/context @~/a\n@@ -1 +1 @@ me@b.c 。@\"d e\"".into(),
        ..Launch::default()
    };
    let stdin = Adapter::Claude.invocation(&launch).unwrap().stdin;
    assert!(
        stdin.contains("\n/context \\@~/a\n@@ -1 +1 @@ me@b.c 。\\@\"d e\"")
            && !stdin.starts_with('/'),
        "{stdin}"
    );
}

#[test]
fn a_declared_model_wins_over_the_one_in_args() {
    let launch = Launch {
        args: words("--model small -p x"),
        model: Some("big".into()),
        may_edit: true,
        ..Launch::default()
    };
    assert!(argv(Adapter::Claude, &launch).ends_with(&words("--model big")));
    assert!(argv(Adapter::Codex, &launch).ends_with(&words("--model big -p x -")));
}

#[test]
fn args_can_widen_the_sandbox_of_a_codex_worker_but_not_of_a_reviewer() {
    let launch = |may_edit, args: &str| Launch {
        may_edit,
        args: words(args),
        ..Launch::default()
    };
    let ends = |may_edit, args, ending| {
        argv(Adapter::Codex, &launch(may_edit, args))
            .join(" ")
            .ends_with(ending)
    };
    assert!(ends(true, "--oss", "--sandbox workspace-write --oss -"));
    assert!(ends(
        true,
        "--sandbox=danger-full-access",
        "--sandbox danger-full-access -"
    ));
    assert!(ends(true, "--approve-for-me", "=[] --approve-for-me -"));
    assert!(ends(
        false,
        "-s danger-full-access --yolo --approve-for-me --add-dir x",
        "--sandbox read-only -c approval_policy=never -"
    ));
    let clash = Adapter::Codex
        .invocation(&launch(true, "--approve-for-me -s read-only"))
        .err()
        .unwrap();
    assert!(clash.message.contains("--approve-for-me"));
}

#[test]
fn codex_keeps_the_users_settings_except_our_server_and_the_other_worktrees() {
    let config = "mcp_servers.agentflow.url = 'http://x'\nsandbox_workspace_write.writable_roots = ['/trees', '/cache']";
    let user_settings = UserSettings {
        codex_user_config: config.parse().unwrap(),
        ..UserSettings::default()
    };
    let line = argv(
        Adapter::Codex,
        &Launch {
            dir: "/trees/a".into(),
            user_settings,
            ..Launch::default()
        },
    )
    .join(" ");
    assert!(
        line.contains(
            r#"agentflow.enabled=false -c sandbox_workspace_write.writable_roots=["/cache"]"#
        ),
        "{line}"
    );
}

#[test]
fn claude_can_wait_for_the_slowest_check() {
    let timeouts = |seconds| {
        let launch = Launch {
            check_time_limit: Duration::from_secs(seconds),
            ..Launch::default()
        };
        let env = Adapter::Claude.invocation(&launch).unwrap().env;
        let is_timeout = |(name, _): &(String, String)| name.starts_with("BASH_");
        env.into_iter()
            .filter(is_timeout)
            .map(|(_, value)| value)
            .collect::<Vec<_>>()
    };
    assert_eq!(timeouts(0), ["120000", "600000"]);
    assert_eq!(timeouts(1800), ["1800000", "1800000"]);
    assert_eq!(timeouts(u64::MAX), ["2147483647", "2147483647"]);
}

#[test]
fn a_runtime_with_a_known_name_but_its_own_command_has_unknown_cost_reporting() {
    let reporting =
        |name, run: &[String]| Adapter::for_runtime(name, run, None).cost_reporting(name);
    assert_eq!(
        reporting("claude", &words("npx claude")),
        CostReporting::Enforced
    );
    assert_eq!(reporting("opencode", &[]), CostReporting::AtEnd);
    assert_eq!(reporting("codex", &[]), CostReporting::Never);
    assert_eq!(
        reporting("gemini", &words("my-wrapper")),
        CostReporting::Unknown
    );
}
