//! Escape sequences, colour and closed pipes in the terminal views.

use super::*;

const VIEWS: [&[&str]; 3] = [&["status"], &["show", "a"], &["log"]];

#[test]
fn user_text_cannot_control_the_terminal() {
    let nasty = "x\u{1b}]0;owned\u{7}\u{1b}[2J\u{9b}1m\u{202e}\u{7f}\ry";
    let f = Fixture::with_project(
        &[json!({"task_id": "a", "title": nasty, "description": nasty,
        "acceptance_criteria": [nasty], "tags": [nasty], "assigned_worker": "dev"})],
    );
    f.call("dag_update", json!({"dag_id": "d", "title": nasty}));
    f.commit(f.start("a"), &[("a.txt", nasty)]);
    let metadata = json!({"actor": nasty, "reason": nasty});
    f.call(
        "task_transition",
        json!({"task_id": "a", "transition": "submit", "diary": nasty, "metadata": metadata}),
    );
    let is_inert =
        |text: &str| !text.contains(|c: char| (c.is_control() && c != '\n') || c == '\u{202e}');
    for view in VIEWS {
        // With colour on, the output stream filters nothing, so this tests only agentflow's own
        // filtering.
        let coloured = Run::of(f.command(view).env("CLICOLOR_FORCE", "1")).ok();
        let uncoloured = regex_lite::Regex::new("\u{1b}\\[[0-9;]*m")
            .unwrap()
            .replace_all(&coloured, "");
        assert!(
            uncoloured.contains("owned") && is_inert(&uncoloured),
            "{coloured:?}"
        );
        let json = f.cli_ok(&[view, &["--json"]].concat());
        let decoded = serde_json::from_str::<Value>(&json).unwrap().to_string();
        assert!(
            is_inert(&json) && decoded.contains(&json!(nasty).to_string()),
            "{json:?}"
        );
    }
    let refused = f.cli(&["show", nasty]);
    assert!(
        refused.code == 1 && is_inert(&refused.stderr),
        "{refused:?}"
    );
}

#[test]
fn colour_is_for_terminals_and_yields_to_no_color() {
    let f = Fixture::with_project(&[task("a", &[])]);
    let coloured = |variables: &[(&str, &str)]| {
        Run::of(f.command(&["status"]).envs(variables.to_vec()))
            .ok()
            .contains('\u{1b}')
    };
    assert!(coloured(&[("CLICOLOR_FORCE", "1")]));
    assert!(!coloured(&[]) && !coloured(&[("CLICOLOR_FORCE", "1"), ("NO_COLOR", "1")]));
}

#[test]
fn a_closed_pipe_is_no_error() {
    let f = Fixture::with_project(&[task("a", &[])]);
    for args in VIEWS
        .into_iter()
        .chain([&["status", "--json"][..], &["completions", "bash"]])
    {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let run = Run::of(f.command(args).stdout(writer));
        assert_eq!((run.code, run.stderr.as_str()), (0, ""), "{args:?}");
    }
}
