//! The `goal` commands, `agentflow run --backlog`, and the GitHub Actions workflow in the docs.

use yaml_rust2::YamlLoader;

use super::github::{DIE_IN, GitHub, TOKEN};
use super::*;

/// Creates a project without a DAG. The goal "build NAME" gets the DAG `NAME` with the task `a`. Each
/// agent costs 10 cents, and first runs `prelude`, where `$NAME` is the planner's goal.
fn backlog_project(prelude: &str) -> Fixture {
    let f = Fixture::new();
    f.make_repo();
    let project = json!({"project_id": "p", "workdir": f.repo});
    f.call("project_init", project);
    let start = format!(
        r#"{DIE_IN}
BRIEFING="$NOTES/$AGENTFLOW_ROLE-$TASK-$ATTEMPT"
NAME=$(sed -n 's/^\(# \)\{{0,1\}}build \([a-z0-9]*\).*/\2/p' "$BRIEFING" | head -1)
{prelude}
echo '{{"cost_usd": 0.1}}'"#
    );
    let others = format!(
        "{start}\nif [ $AGENTFLOW_ROLE = planner ]; then printf '# %s\\n\\n## Task a: A\\n' $NAME; else {PASS}; fi"
    );
    let run = script(&f, &format!("{start}\n{WRITE}"), &others);
    f.configure(&format!(
        "[execution]\nenabled = true\n[runtimes.script]\nenabled = true\nrun = {run}\n"
    ));
    f
}

/// Returns each goal's id and result, as in `G-1 done`.
fn results(summary: &Value) -> Vec<String> {
    let describe =
        |goal: &Value| format!("{} {}", goal["goal_id"], goal["result"]).replace('"', "");
    let goals = summary["goals"].as_array().unwrap();
    goals.iter().map(describe).collect()
}

/// Runs `agentflow ARGS`, which the agent that calls `die_in PHASE` kills.
fn run_until_killed(f: &Fixture, args: &[&str], phase: &str) {
    f.write(&f.dir, &[("notes/die-in", phase)]);
    let mut command = f.program("sh");
    command.args(["-c", r#"echo $$ > ../notes/agentflow-pid; exec "$@""#, "sh"]);
    command.arg(env!("CARGO_BIN_EXE_agentflow")).args(args);
    assert_eq!(Run::of(command.current_dir(&f.repo)).code, -1, "{phase}");
}

#[test]
fn goals_are_added_listed_and_dropped_and_bad_input_changes_nothing() {
    let f = backlog_project("");
    assert!(
        f.cli_ok(&["run", "--backlog"])
            .contains("No goal is waiting")
    );
    f.write(&f.dir, &[("issue.md", "# Export\r\n\r\nAs `CSV`.\r\n")]);
    f.cli_ok(&["goal", "add", "build one"]);
    f.cli_ok(&["goal", "add", "--file", "../issue.md", "--priority", "5"]);
    f.cli_ok(&["goal", "add", "build three", "--priority", "-1"]);
    f.cli_ok(&["goal", "drop", "G-1"]);
    let goals = cli_json(&f, &["goal", "list"]);
    assert_eq!(column(&goals, "title"), ["Export", "build three"]);
    assert_eq!(goals[0]["description"], "# Export\n\nAs `CSV`.");
    assert_eq!(
        column(&f.call("goal_list", json!({}))["goals"], "id"),
        ["G-2", "G-3"]
    );

    f.call("goal_promote", json!({"goal_id": "G-2"}));
    f.call(
        "goal_update",
        json!({"goal_id": "G-3", "status": "deferred"}),
    );
    let before = f.snapshot();
    for (args, cause) in [
        (&["goal", "add", " "][..], "blank"),
        (&["goal", "add", "build three"], "already has this goal"),
        (&["goal", "add", "README.md"], "--file"),
        (&["goal", "drop", "G-9"], "G-9"),
        (&["goal", "drop", "G-2"], "agentflow dag close"),
        (&["goal", "answer", "G-3", "yes"], "no open question"),
        (&["run", "--backlog", "a goal"], "cannot be used with"),
        (&["run", "--backlog", "--base", "nowhere"], "nowhere"),
    ] {
        let run = f.cli(args);
        assert!(run.code != 0 && run.stderr.contains(cause), "{run:?}");
    }
    // A deferred goal waits, and a DAG from `goal_promote` belongs to whoever called that.
    assert_eq!(cli_json(&f, &["run", "--backlog"])["goals"], json!([]));
    assert_eq!(f.snapshot(), before);
}

#[test]
fn twenty_goals_get_their_branches_through_three_kills_an_outage_and_a_question() {
    let f = backlog_project(
        r#"die_in "$AGENTFLOW_ROLE ${TASK:-$NAME}"
if [ "$TASK" = g17-a ] && [ $ATTEMPT = 1 ]; then echo 'API Error: 529 overloaded' >&2; exit 1; fi
if [ "$AGENTFLOW_ROLE $NAME" = "planner g7" ] && ! grep -q 'Answered: Blue' "$BRIEFING"; then
    echo '{"cost_usd": 0.1}'; echo '{"question": "Which colour?"}'; exit
fi
echo "$AGENTFLOW_ROLE" >> "$NOTES/paid""#,
    );
    for number in 1..=20 {
        let goal = json!({"title": format!("build g{number}"), "priority": number / 20});
        f.call("goal_create", goal);
    }
    let run = ["run", "--backlog", "--max-cost", "20", "--attempts", "1"];
    for phase in ["planner g3", "worker g9-a", "reviewer g14-a"] {
        run_until_killed(&f, &run, phase);
    }
    let summary = cli_json(&f, &run);
    let result = |number| if number == 7 { "needs_person" } else { "done" };
    let order = [20].into_iter().chain(1..20);
    let expected = order.map(|number| format!("G-{number} {}", result(number)));
    assert_eq!(results(&summary), Vec::from_iter(expected));
    assert_eq!(summary["result"], "needs_person");
    // The cost is that of all four commands. The planner that asked did not leave a note.
    let paid = note(&f, "paid").lines().count() + 1;
    assert!((summary["cost_usd"].as_f64().unwrap() - paid as f64 * 0.1).abs() < 1e-6);
    for goal in summary["goals"].as_array().unwrap() {
        let Some(branch) = goal["branch"].as_str() else {
            let command = &goal["needs"][0]["command"];
            assert_eq!(command, "agentflow goal answer G-7 ANSWER");
            continue;
        };
        let own = format!("g{}-a.txt", &goal["goal_id"].as_str().unwrap()[2..]);
        assert_eq!(f.files(branch), ["README.md", "agentflow.toml", &own]);
    }
    // One planner was killed, and the question was asked only once.
    assert_eq!(starts(&f, "planner"), 21);
    let cost_of = |dag| cli_json(&f, &["dag", "report", dag])["cost_usd"].take();
    assert_eq!(cost_of("g8"), cost_of("g6"));
    assert!(f.cli_ok(&["status"]).contains("Which colour?"));

    let agents = starts(&f, "");
    let printed = needs_person(&f, &["--backlog"]);
    assert!(printed.contains("19 of 20 goals done"), "{printed}");
    assert_eq!(starts(&f, ""), agents);
    let mut staying = f.command(&["run", "--backlog", "--stay"]);
    let log = fs::File::create(f.dir.join("notes/stay")).unwrap();
    let mut staying = Background(staying.stdout(log).spawn().unwrap());
    wait_until("the run stays", || {
        note(&f, "stay").contains("Which colour?")
    });
    f.cli_ok(&["goal", "answer", "G-7", "Blue"]);
    assert_eq!(staying.wait(), 0);
    assert!(f.files("feat/g7").contains(&"g7-a.txt".to_owned()));
}

#[test]
fn a_quick_goal_takes_two_agents_even_if_the_command_is_repeated() {
    let f = backlog_project("");
    for text in ["fix the typo", "fix the link"] {
        f.cli_ok(&["goal", "add", text]);
    }
    for _ in 0..2 {
        let summary = cli_json(&f, &["run", "--backlog", "--quick"]);
        assert_eq!(results(&summary), ["G-1 done", "G-2 done"]);
        let branches = ["feat/fix-the-typo", "feat/fix-the-link"];
        assert_eq!(column(&summary["goals"], "branch"), branches);
        assert_eq!([starts(&f, "worker"), starts(&f, "")], [2, 4]);
    }
}

#[test]
fn the_summary_has_the_usage_of_all_goals() {
    let f = backlog_project("");
    for text in ["fix the typo", "fix the link"] {
        f.cli_ok(&["goal", "add", text]);
    }
    let summary = cli_json(&f, &["run", "--backlog", "--quick"]);
    assert_eq!(summary["usage"]["worker"]["agents"], 2);
}

#[test]
fn a_new_goal_does_not_make_a_staying_run_repeat_a_failed_planner() {
    let f = backlog_project("exit 1");
    f.cli_ok(&["goal", "add", "build one"]);
    let mut run = f.command(&["run", "--backlog", "--stay", "--attempts", "1"]);
    let log = fs::File::create(f.dir.join("notes/stay")).unwrap();
    let _run = Background(run.stdout(log).spawn().unwrap());
    let waits = || note(&f, "stay").matches("until a person").count();
    wait_until("the run stays", || waits() >= 1);
    f.cli_ok(&["goal", "add", "build two"]);
    wait_until("the run stays again", || waits() >= 2);
    assert_eq!(starts(&f, "planner"), 2);
}

#[test]
fn a_staying_run_takes_up_an_answer_that_came_while_a_later_goal_was_built() {
    let f = backlog_project(
        r#"case "$AGENTFLOW_ROLE $TASK $ATTEMPT" in
"worker alpha-1 1") echo '{"question": "Which colour?"}'; exit;;
"worker beta-1 1") until [ -e "$NOTES/go" ]; do sleep 0.05; done;;
esac"#,
    );
    for text in ["alpha", "beta"] {
        f.cli_ok(&["goal", "add", text]);
    }
    let mut run = f.command(&["run", "--backlog", "--quick", "--stay"]);
    let mut run = Background(run.stdout(Stdio::null()).spawn().unwrap());
    wait_until("the second goal is built", || starts(&f, "worker") == 2);
    f.cli_ok(&["task", "answer", "alpha-1", "Blue"]);
    f.write(&f.dir, &[("notes/go", "")]);
    assert_eq!(run.wait(), 0);
}

#[test]
fn a_kill_does_not_renew_the_budget() {
    let f = backlog_project(r#"die_in "$AGENTFLOW_ROLE $NAME""#);
    for name in ["one", "two", "three"] {
        f.cli_ok(&["goal", "add", &format!("build {name}")]);
    }
    let run = ["run", "--backlog", "--no-final-review", "--max-cost", "0.6"];
    run_until_killed(&f, &run, "planner two");
    let summary = cli_json(&f, &run);
    assert_eq!(results(&summary), ["G-1 done", "G-2 done", "G-3 null"]);
    assert!((summary["cost_usd"].as_f64().unwrap() - 0.6).abs() < 1e-6);
    let summary = cli_json(&f, &run);
    assert_eq!(summary["result"], "done");
    assert!((summary["cost_usd"].as_f64().unwrap() - 0.3).abs() < 1e-6);
}

#[test]
fn a_goal_that_is_dropped_while_its_planner_works_is_not_built() {
    let f = backlog_project(r#"until [ -e "$NOTES/go" ]; do sleep 0.05; done"#);
    f.cli_ok(&["goal", "add", "build one"]);
    let mut run = f.command(&["run", "--backlog"]);
    let mut run = Background(run.stdout(Stdio::null()).spawn().unwrap());
    wait_until("the planner works", || starts(&f, "planner") == 1);
    f.cli_ok(&["goal", "drop", "G-1"]);
    f.write(&f.dir, &[("notes/go", "")]);
    assert_eq!(run.wait(), 0);
    assert_eq!(cli_json(&f, &["status"])["dags"], json!([]));
}

#[test]
fn the_goals_share_one_budget_and_each_finished_one_gets_a_pull_request() {
    let f = backlog_project("");
    let Some(github) = GitHub::start(&f) else {
        return;
    };
    for name in ["one", "two", "three"] {
        f.cli_ok(&["goal", "add", &format!("build {name}")]);
    }
    // The forge is down when the first goal is done.
    github.site().failures = vec![502];
    let flags = "run --backlog --pr --no-final-review --json";
    let run = github.cli(&f, &format!("{flags} --max-cost 0.6"));
    let summary: Value = serde_json::from_str(&run.stdout).unwrap();
    assert_eq!(results(&summary), ["G-1 done", "G-2 done", "G-3 null"]);
    assert!(run.code == 3 && summary["stopped_because"].to_string().contains("$0.60"));
    assert_eq!(starts(&f, ""), 6);
    github.cli(&f, flags).ok();
    let pulls = json!(github.site().pulls);
    let heads = ["acme:feat/two", "acme:feat/one", "acme:feat/three"];
    assert_eq!(column(&pulls, "head"), heads);
}

#[test]
fn the_workflow_in_the_docs_takes_an_issue_to_a_pull_request() {
    let f = backlog_project(r#"env >> "$NOTES/environments""#);
    let Some(github) = GitHub::start(&f) else {
        return;
    };
    if !available("jq", f.program("jq").arg("--version")) {
        return;
    }
    let page = include_str!("../../../docs/pull-requests.md");
    let yaml = page.split("```yaml\n").nth(1).unwrap();
    let yaml = yaml.split("```").next().unwrap();
    let workflow = &YamlLoader::load_from_str(yaml).unwrap()[0];
    let steps = workflow["jobs"]["build"]["steps"].as_vec().unwrap();
    assert_eq!(
        steps[0]["with"]["persist-credentials"].as_bool(),
        Some(false)
    );

    let body = "'\"; touch ../ran; $(touch ../ran) `touch ../ran`";
    let event = json!({"issue": {"number": 12, "title": "build search", "body": body}});
    f.write(&f.dir, &[("event.json", &event.to_string())]);
    // The first two steps check the repository out and install programs, as the fixture has.
    for step in &steps[2..] {
        let script = step["run"].as_str().unwrap();
        assert!(!script.contains("${{"), "{script}");
        let mut command = github.shell(&f, script);
        command.env("GITHUB_EVENT_PATH", f.dir.join("event.json"));
        command.env("RUNNER_TEMP", f.dir.join("tmp"));
        command.env("AGENTFLOW_DB_PATH", f.dir.join("new.db"));
        for (name, value) in step["env"].as_hash().unwrap() {
            let value = match value.as_str().unwrap() {
                "${{ github.event.issue.number }}" => "12",
                "${{ github.token }}" => TOKEN,
                _ => "a key for the agent",
            };
            command.env(name.as_str().unwrap(), value);
        }
        Run::of(&mut command).ok();
    }
    assert_eq!(github.site().pulls[0]["head"], "acme:agentflow/issue-12");
    assert!(note(&f, "planner--1").contains(body) && !f.dir.join("ran").exists());
    assert!(note(&f, "environments").contains("PATH="));
    let mut search = f.program("grep");
    assert_eq!(Run::of(search.args(["-r", TOKEN, "."])).stdout, "");
}
