//! The commands that take a goal to a finished DAG: `init`, plans, the planner, the final review,
//! `task …` and `dag …`.
#![cfg(unix)]

mod agents;
mod amend;
mod base;
mod ending;
mod final_review;
mod ids;
mod init;
mod plan_files;
mod planner;
mod plans;
mod prompts;
mod quick;
mod roles;
mod setup_agent;
mod steering;
mod verification;

use crate::support::*;

const PLAN: &str = "# Rate limiting

Keep it in memory.

## Task store: Count requests
Files: src/limit.rs
After: none

Done when:
- a count resets

## Task 2: Answer 429
After: store

## Task docs: Describe it
After: none
";

/// Creates the project `p`, with no worker and no DAG.
fn bare_project() -> Fixture {
    let f = Fixture::new();
    f.make_repo();
    f.call(
        "project_init",
        json!({"project_id": "p", "workdir": f.repo}),
    );
    f
}

fn task_of(f: &Fixture, id: &str) -> Value {
    f.call("task_get", json!({"task_id": id}))
}

fn task_ids(f: &Fixture) -> Vec<String> {
    column(&f.call("task_list", json!({}))["tasks"], "id")
        .into_iter()
        .map(String::from)
        .collect()
}

/// Runs the commands and returns them with their output, as a person would see them. Values that
/// vary, such as times, are masked.
fn transcript(f: &Fixture, commands: &[&[&str]]) -> String {
    let mut text = String::new();
    for args in commands {
        let run = f.cli(args);
        let status = if run.code == 0 {
            String::new()
        } else {
            format!("[exit {}]\n", run.code)
        };
        text += &format!(
            "$ agentflow {}\n{}{}{status}\n",
            shlex::try_join(args.to_vec()).unwrap(),
            run.stdout,
            run.stderr
        );
    }
    masked(f, &text)
}

fn masked(f: &Fixture, text: &str) -> String {
    let text = text.replace(f.dir.to_str().unwrap(), "…");
    let masks = [
        (r"\b[0-9a-f]{10}([0-9a-f]{30})?\b", "COMMIT____"),
        (r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d", "TIME"),
        (r"(?m)^ +\d+:\d\d  ", "   M:SS  "),
        (r"index \w+\.\.\w+", "index"),
        (r"-[0-9a-f]{12}\.log", "-ID.log"),
    ];
    masks.iter().fold(text, |text, (what, mask)| {
        regex_lite::Regex::new(what)
            .unwrap()
            .replace_all(&text, *mask)
            .into()
    })
}
