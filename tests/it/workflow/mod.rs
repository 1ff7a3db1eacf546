//! Workflows: the engine, the gates, and what survives a crash.
#![cfg(unix)]

mod agents;
mod catalog;
mod crashes;
mod decisions;
mod holds;
mod required;
mod steps;

use std::fs;

use crate::support::*;

fn node(id: &str, kind: &str) -> Value {
    json!({"node_id": id, "type": kind})
}

/// Returns a step that runs `operation` and is named after it.
fn op(operation: &str) -> Value {
    json!({"node_id": operation, "type": "deterministic_command", "operation_id": operation})
}

fn approval() -> Value {
    json!({"node_id": "sign", "type": "approval", "required_role": "owner"})
}

fn with(mut node: Value, key: &str, value: Value) -> Value {
    node[key] = value;
    node
}

/// Returns a workflow named `flow` with these nodes and edges.
fn graph(nodes: &[Value], edges: &[(&str, &str)]) -> Value {
    let edges: Vec<Value> = edges
        .iter()
        .map(|(from, to)| json!({"from": from, "to": to}))
        .collect();
    json!({"workflow_id": "flow", "nodes": nodes, "edges": edges})
}

fn line(nodes: &[Value]) -> Value {
    let ids: Vec<&str> = nodes
        .iter()
        .map(|node| node["node_id"].as_str().unwrap())
        .collect();
    graph(
        nodes,
        &ids.windows(2)
            .map(|pair| (pair[0], pair[1]))
            .collect::<Vec<_>>(),
    )
}

fn save(f: &Fixture, workflow: Value) -> Value {
    f.call("workflow_save", json!({"workflow": workflow}))
}

/// Arguments for `workflow_start`.
fn on(arguments: Value) -> Value {
    with(
        with(arguments, "workflow_id", json!("flow")),
        "namespace_id",
        json!("p"),
    )
}

/// Saves the nodes as a linear workflow, and starts a workflow run.
#[track_caller]
fn launch<'a>(f: &'a Fixture, nodes: &[Value], arguments: Value) -> Flow<'a> {
    save(f, line(nodes));
    Flow::of(f, &f.call("workflow_start", on(arguments)))
}

/// Creates a project whose task `a` is in review.
fn submitted() -> Fixture {
    let f = Fixture::with_project(&[task("a", &[])]);
    f.ready_for_review("a", &[("a.txt", "one\ntwo\n")]);
    f
}

fn has_landed(f: &Fixture, branch: &str) -> bool {
    f.files(branch).contains(&"a.txt".into())
}

/// Registers a script that first records its own pid in `<name>.runs`. `$DIR` is the fixture's
/// folder.
fn operation(f: &Fixture, name: &str, body: &str) -> String {
    format!(
        "[operations.{name}]\nrun = {}\n",
        recording_script(f, name, body)
    )
}

fn recording_script(f: &Fixture, name: &str, body: &str) -> String {
    f.script(
        name,
        &format!(
            "DIR='{}'\necho $$ >> \"$DIR/{name}.runs\"\n{body}\n",
            f.dir.display()
        ),
    )
}

/// Script text that waits until the test calls [`unblock_scripts`] or ends.
const BLOCK: &str = r#"while [ -d "$DIR" ] && [ ! -e "$DIR/door" ]; do sleep 0.05; done"#;

fn unblock_scripts(f: &Fixture) {
    f.write(&f.dir, &[("door", "")]);
}

/// Returns one pid for each time that the script ran.
fn pids(f: &Fixture, name: &str) -> Vec<String> {
    fs::read_to_string(f.dir.join(format!("{name}.runs")))
        .unwrap_or_default()
        .lines()
        .map(String::from)
        .collect()
}

fn is_alive(f: &Fixture, pid: &str) -> bool {
    match fs::read_to_string(format!("/proc/{pid}/stat")) {
        Ok(stat) => !stat.contains(") Z "),
        Err(_) => Run::of(f.program("sh").args(["-c", &format!("kill -0 {pid}")])).code == 0,
    }
}

/// Asserts that the command is refused and changes nothing. Returns its error message.
#[track_caller]
fn refused_cli(f: &Fixture, command: &mut std::process::Command) -> String {
    let before = f.snapshot();
    let run = Run::of(command);
    assert_eq!(run.code, 1, "{run:?}");
    assert_eq!(f.snapshot(), before, "{run:?}");
    run.stderr
}

struct Flow<'a> {
    f: &'a Fixture,
    id: String,
}

impl<'a> Flow<'a> {
    #[track_caller]
    fn of(f: &'a Fixture, reply: &Value) -> Self {
        Self {
            f,
            id: reply["run_id"]
                .as_str()
                .unwrap_or_else(|| panic!("no run_id in {reply}"))
                .into(),
        }
    }

    fn latest(f: &'a Fixture) -> Self {
        Self::of(f, &f.call("workflow_list", json!({}))["runs"][0])
    }

    fn get(&self) -> Value {
        self.f.call("workflow_get", json!({"run_id": self.id}))
    }

    fn step(&self, node_id: &str) -> Value {
        self.get()["steps"]
            .as_array()
            .unwrap()
            .iter()
            .find(|step| step["node_id"] == node_id)
            .unwrap()
            .clone()
    }

    /// Returns `state[/failure_reason]: the state of each step`.
    fn summary(&self) -> String {
        let run = self.get();
        let reason = run["failure_reason"]
            .as_str()
            .map(|reason| format!("/{reason}"))
            .unwrap_or_default();
        format!(
            "{}{reason}: {}",
            run["state"].as_str().unwrap(),
            column(&run["steps"], "state").join(" ")
        )
    }

    fn action(&self, action: &str) -> Value {
        json!({"namespace_id": "p", "run_id": self.id, "action": action})
    }

    #[track_caller]
    fn control(&self, action: &str) -> Value {
        self.f.call("workflow_control", self.action(action))
    }

    /// Returns the command `agentflow workflow VERB RUN ARGS`.
    fn command(&self, verb: &str, args: &[&str]) -> std::process::Command {
        self.f
            .command(&[&["workflow", verb, &self.id], args].concat())
    }

    #[track_caller]
    fn cli(&self, verb: &str, args: &[&str]) -> String {
        Run::of(&mut self.command(verb, args)).ok()
    }

    #[track_caller]
    fn approve(&self, node_id: &str) -> String {
        self.cli("approve", &[node_id, "--role", "owner"])
    }
}
