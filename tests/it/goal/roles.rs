//! The `[roles.NAME]` tables, which choose each role's runtime and model.

use super::*;

const ROLES: &str = r#"[roles.planner]
model = "wise"
[roles.worker]
model = "small"
escalation_model = "big"
[roles.reviewer]
runtime = "second"
model = "keen"
"#;

/// Creates a project with two runtimes, whose workers fail until their model is `big`.
fn project() -> Fixture {
    let f = bare_project();
    let mut config = format!("[execution]\nenabled = true\n{ROLES}");
    for name in ["first", "second"] {
        let script = format!(
            r#"cat > /dev/null; echo "$AGENTFLOW_ROLE {name} $AGENTFLOW_MODEL" >> '{}/starts'
case $AGENTFLOW_ROLE in
planner) printf '# Fix\n\n## Task it: Fix it\n';;
worker) [ "$AGENTFLOW_MODEL" != small ] && touch fixed;;
reviewer) echo '{{"decision": "pass"}}';;
esac"#,
            f.dir.display()
        );
        config += &format!(
            "[runtimes.{name}]\nenabled = true\nrun = {}\n",
            f.script(name, &script)
        );
    }
    f.configure(&config);
    f
}

fn agents_of(f: &Fixture, flags: &[&str]) -> Vec<String> {
    f.cli_ok(&[&["run", "--attempts", "2", "--final-review"], flags].concat());
    let starts = std::fs::read_to_string(f.dir.join("starts")).unwrap();
    starts.lines().map(|line| line.trim().to_owned()).collect()
}

#[test]
fn each_role_has_its_runtime_and_model_and_the_last_attempt_a_stronger_one() {
    assert_eq!(
        agents_of(&project(), &["fix it"]),
        [
            "planner first wise",
            "worker first small",
            "worker first big",
            "reviewer second keen",
            "reviewer second keen"
        ]
    );
}

#[test]
fn a_flag_and_a_declared_model_win() {
    let f = project();
    f.call(
        "worker_register",
        json!({"worker_id": "w", "name": "W", "prompt_template": "Do it."}),
    );
    f.call(
        "dag_create",
        json!({"dag_id": "d", "title": "D", "branch": "feat/d"}),
    );
    f.call(
        "task_create",
        json!({"dag_id": "d", "task_id": "a", "title": "A", "assigned_worker": "w", "provider": "any", "model": "mine"}),
    );
    // The reviewers' model belongs to the runtime that the flag has replaced.
    assert_eq!(
        agents_of(&f, &["--runtime", "first"]),
        ["worker first mine", "reviewer first", "reviewer first"]
    );
}

#[test]
fn a_mistake_in_a_role_is_refused_with_its_line() {
    let f = bare_project();
    for (table, wanted) in [
        (
            "[roles.worker]\nruntime = \"none\"",
            "line 2: `runtime` names",
        ),
        (
            "[roles.planner]\nescalation_model = \"big\"",
            "line 2: only [roles.worker]",
        ),
        ("[roles.reviewer]\nmodel = \"\"", "line 2: `model`"),
        ("[roles.final_review]", "line 1: unknown key"),
    ] {
        f.write(&f.repo, &[("agentflow.toml", table)]);
        let refused = f.cli(&["trust", "--yes"]);
        assert!(
            refused.code == 1 && refused.stderr.contains(wanted),
            "{refused:?}"
        );
    }
}
