//! `cargo bench --bench night`: a night in miniature. One DAG is run to its end through conflicts, flakes, outages, a
//! question and kills of the runner, and the agents that it took are counted.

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
const MOST_LAUNCHES: usize = 2 * TASKS * 14 / 10;
const ASKING_TASK: &str = "t31";
const POLL: Duration = Duration::from_millis(50);
/// From when it is first met.
const OUTAGE: Duration = Duration::from_secs(5);
const GIVE_UP_AFTER: Duration = Duration::from_secs(1800);

/// A launch is noted as it ends, so that those which were killed or met an outage are left out.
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
const SET_UP: &str = r#"[ ! -e "$NOTES/registry-down" ] || { echo registry-down >> "$NOTES/tally"; echo ECONNRESET; exit 1; }"#;

enum Mishap {
    Outage(&'static str),
    Kill,
}

/// Each happens once so many tasks are done.
const MISHAPS: [(usize, Mishap); 5] = [
    (5, Mishap::Outage("registry-down")),
    (12, Mishap::Kill),
    (20, Mishap::Outage("model-down")),
    (32, Mishap::Kill),
    (46, Mishap::Kill),
];

fn main() {
    if cfg!(not(unix)) {
        return eprintln!("The night needs a Unix shell.");
    }
    let (f, began) = (project(), Instant::now());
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
    let (mut runner, mut mishaps) = (start(&f), MISHAPS.iter().peekable());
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
        match mishaps.next_if(|(done, _)| count("state = 'done'") >= *done) {
            Some((_, Mishap::Outage(flag))) => {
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
            Some((_, Mishap::Kill)) => {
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
    let (files, list) = (f.files("feat/d"), f.git(&["show", "feat/d:LIST.md"]));
    let has_landed =
        |id: &String| files.contains(&format!("{id}.txt")) || list.contains(&format!("- {id}"));
    let (landed, parked) = (
        ids().filter(has_landed).count(),
        count("parked IS NOT NULL"),
    );
    let is_sound = runner.wait().unwrap().success() && landed == TASKS && mishaps.next().is_none();
    if !is_sound || launches > MOST_LAUNCHES {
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
        "{no_registry} set-ups and {no_model} agents met an outage, and {flakes} of {checks} checks flaked."
    );
    assert!(
        [no_registry, no_model, questions, flakes]
            .iter()
            .all(|count| *count > 0),
        "a mishap did not happen"
    );
    assert!(is_sound && parked == 0 && launches <= MOST_LAUNCHES);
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
    let (agent, check, set_up) = (
        script("agent", AGENT),
        script("check", CHECK),
        script("set-up", SET_UP),
    );
    f.configure(&format!(
        "[execution]\nenabled = true\nwait_out = \"5m\"\n[runtimes.script]\nenabled = true\nrun = {agent}\n\
         [operations.test]\nrun = {check}\n[operations.install]\nrun = {set_up}\n\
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
