//! `cargo bench --bench night` simulates an unattended overnight run. It runs one DAG to completion
//! through conflicts, flaky checks, outages, a question and kills of the runner, and counts the
//! agents that were launched.

#[allow(
    dead_code,
    unused_imports,
    reason = "shared with the tests, which use all of it"
)]
#[path = "../../tests/it/support/mod.rs"]
mod support;

use std::fs;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use support::{Fixture, json, task};

const TASKS: usize = 60;
const JOBS: &str = "8";
const MAX_LAUNCHES: usize = 2 * TASKS * 14 / 10;
const ASKING_TASK: &str = "t31";
const POLL: Duration = Duration::from_millis(50);
/// How long an outage lasts, counted from the first time that something runs into it.
const OUTAGE: Duration = Duration::from_secs(5);
const GIVE_UP_AFTER: Duration = Duration::from_secs(1800);

/// The agent's script. It records a launch when it ends, so agents that were killed or hit an
/// outage are not counted.
const AGENT: &str = r#"briefing=$(cat); t=$AGENTFLOW_TASK_ID
[ ! -e "$NOTES/model-down" ] || { echo model-down >> "$NOTES/tally"; echo 'API Error: 529 overloaded' >&2; exit 1; }
sleep 0.3
if [ "$AGENTFLOW_ROLE" = reviewer ]; then
  echo '{"decision": "pass", "reason": "fine"}'
elif [ "$t" = "$ASKING_TASK" ] && ! echo "$briefing" | grep -q 'use UTC'; then
  echo question >> "$NOTES/tally"; echo '{"question": "Which time zone?"}'
elif [ $((1${t#t} % 3)) = 0 ]; then
  list=$(grep -v '^[<=>|]' LIST.md); echo "$list" > LIST.md
  grep -qx -- "- $t" LIST.md || echo "- $t" >> LIST.md
else
  echo "$t" > "$t.txt"
fi
echo launch >> "$NOTES/tally""#;
const CHECK: &str = r#"echo check >> "$NOTES/tally"
[ $(($(od -An -N2 -tu2 /dev/urandom) % 10)) != 0 ] || { echo flake >> "$NOTES/tally"; exit 1; }"#;
const SETUP: &str = r#"[ ! -e "$NOTES/registry-down" ] || { echo registry-down >> "$NOTES/tally"; echo ECONNRESET; exit 1; }"#;

enum Disruption {
    Outage(&'static str),
    Kill,
}

/// Each disruption, with the number of finished tasks that triggers it.
const DISRUPTIONS: [(usize, Disruption); 5] = [
    (5, Disruption::Outage("registry-down")),
    (12, Disruption::Kill),
    (20, Disruption::Outage("model-down")),
    (32, Disruption::Kill),
    (46, Disruption::Kill),
];

fn main() {
    if cfg!(not(unix)) {
        return eprintln!("The night needs a Unix shell.");
    }
    let f = project();
    let began = Instant::now();
    let db = f.sql();
    let count = |filter: &str| {
        let sql = format!("SELECT count(*) FROM tasks WHERE {filter}");
        db.query_row(&sql, [], |row| row.get::<_, u32>(0)).unwrap() as usize
    };
    let tally = |word: &str| {
        fs::read_to_string(f.dir.join("tally"))
            .unwrap_or_default()
            .lines()
            .filter(|line| *line == word)
            .count()
    };
    let mut runner = start(&f);
    let mut disruptions = DISRUPTIONS.iter().peekable();
    while runner.try_wait().unwrap().is_none() {
        if began.elapsed() > GIVE_UP_AFTER || count("parked IS NOT NULL") > 0 {
            runner.kill().unwrap();
        }
        if count("question IS NOT NULL") > 0 {
            f.call(
                "task_answer",
                json!({"task_id": ASKING_TASK, "answer": "use UTC"}),
            );
        }
        match disruptions.next_if(|(done, _)| count("state = 'done'") >= *done) {
            Some((_, Disruption::Outage(flag))) => {
                fs::write(f.dir.join(flag), "").unwrap();
                while tally(flag) == 0
                    && runner.try_wait().unwrap().is_none()
                    && began.elapsed() < GIVE_UP_AFTER
                {
                    std::thread::sleep(POLL);
                }
                std::thread::sleep(OUTAGE);
                fs::remove_file(f.dir.join(flag)).unwrap();
            }
            Some((_, Disruption::Kill)) => {
                runner.kill().unwrap();
                runner.wait().unwrap();
                runner = start(&f);
            }
            None => std::thread::sleep(POLL),
        }
    }

    let [launches, no_registry, no_model, questions, checks, flakes] = [
        "launch",
        "registry-down",
        "model-down",
        "question",
        "check",
        "flake",
    ]
    .map(tally);
    let files = f.files("feat/d");
    let list = f.git(&["show", "feat/d:LIST.md"]);
    let has_landed =
        |id: &String| files.contains(&format!("{id}.txt")) || list.contains(&format!("- {id}"));
    let landed = ids().filter(has_landed).count();
    let parked = count("parked IS NOT NULL");
    let is_sound =
        runner.wait().unwrap().success() && landed == TASKS && disruptions.next().is_none();
    if !is_sound || launches > MAX_LAUNCHES {
        eprintln!("{}", fs::read_to_string(f.dir.join("output")).unwrap());
    }
    println!(
        "{landed} of {TASKS} tasks landed in {:.0?}, and {parked} were parked.",
        began.elapsed()
    );
    println!(
        "{launches} launches, {:.2} times the least.",
        launches as f64 / (2 * TASKS) as f64
    );
    println!(
        "{no_registry} setups and {no_model} agents met an outage, and {flakes} of {checks} checks flaked."
    );
    assert!(
        [no_registry, no_model, questions, flakes]
            .iter()
            .all(|count| *count > 0),
        "a disruption did not happen"
    );
    assert!(is_sound && parked == 0 && launches <= MAX_LAUNCHES);
}

fn ids() -> impl Iterator<Item = String> {
    (0..TASKS).map(|number| format!("t{number:02}"))
}

fn project() -> Fixture {
    let f = Fixture::with_project(&ids().map(|id| task(&id, &[])).collect::<Vec<_>>());
    f.commit(&f.repo, &[("LIST.md", "# List\n")]);
    let script = |name, body| {
        f.script(
            name,
            &format!(
                "NOTES='{}' ASKING_TASK={ASKING_TASK}\n{body}\n",
                f.dir.display()
            ),
        )
    };
    let agent = script("agent", AGENT);
    let check = script("check", CHECK);
    let setup = script("setup", SETUP);
    f.configure(&format!(
        "[execution]\nenabled = true\nwait_out = \"5m\"\n[runtimes.script]\nenabled = true\nrun = {agent}\n\
         [operations.test]\nrun = {check}\n[operations.install]\nrun = {setup}\n\
         [worktree]\nsetup = [\"install\"]\n[review]\nchecks = [\"test\"]\n"
    ));
    f
}

fn start(f: &Fixture) -> Child {
    let output = fs::File::options()
        .create(true)
        .append(true)
        .open(f.dir.join("output"))
        .unwrap();
    let mut command = f.command(&["run", "--jobs", JOBS, "--stay"]);
    command
        .stdin(Stdio::null())
        .stderr(output.try_clone().unwrap())
        .stdout(output)
        .spawn()
        .unwrap()
}
