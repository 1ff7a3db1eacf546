//! Measures a whole DAG under `agentflow run`, compared with the shortest possible time. Agents,
//! checks and setup commands only sleep.

use crate::support::{Fixture, task};
use crate::{figure, header, milliseconds, row};

struct Scenario {
    name: &'static str,
    tasks: usize,
    jobs: usize,
    /// How many seconds a worker takes. A reviewer takes half as long.
    work: f64,
    /// What a worker does besides writing a file of its own.
    extra: &'static str,
    check: Option<&'static str>,
    setup: Option<&'static str>,
    least_seconds: f64,
    target: f64,
}

/// Independent tasks. The shortest time is the work, the check at submission, a review, and one
/// check of the merged result.
const WIDE: Scenario = Scenario {
    name: "24 tasks side by side, a check of 2 s",
    tasks: 24,
    jobs: 24,
    work: 2.0,
    extra: "",
    check: Some("sleep 2"),
    setup: None,
    least_seconds: 7.0,
    target: 1.7,
};

/// Two tasks fail the checks together. One is sent back, and its second attempt fixes that.
const CLASH: Scenario = Scenario {
    name: "The same, and two tasks fail together",
    extra: "case $id in t3|t11) if [ -e $id.txt ]; then rm $id.claim; else touch $id.claim; fi;; esac",
    check: Some("sleep 2; [ ! -e t3.claim ] || [ ! -e t11.claim ]"),
    least_seconds: 14.0,
    target: 2.5,
    ..WIDE
};

/// Reused worktrees. The shortest time is one cold setup and four rounds of work and review.
const WARM: Scenario = Scenario {
    name: "16 tasks on 4 jobs, a cold setup of 4 s",
    tasks: 16,
    jobs: 4,
    work: 1.0,
    check: None,
    setup: Some(
        "[ -d deps ] || { echo cold >> \"$HOME/tally\"; sleep 4; mkdir deps; touch deps/package; }",
    ),
    least_seconds: 10.0,
    target: 1.5,
    ..WIDE
};

pub fn run() {
    header(&[
        "A whole DAG",
        "Seconds",
        "Times the least",
        "Target",
        "Checks run",
        "Cold setups",
    ]);
    for scenario in [WIDE, CLASH, WARM] {
        let world = project(&scenario);
        let seconds =
            milliseconds(|| drop(world.cli_ok(&["run", "--jobs", &scenario.jobs.to_string()])))
                / 1e3;
        let files = world.files("feat/d");
        let landed = |ending| files.iter().filter(|file| file.ends_with(ending)).count();
        assert!(
            landed(".txt") == scenario.tasks && landed(".claim") < 2,
            "{files:?}"
        );
        let tally = std::fs::read_to_string(world.home.join("tally")).unwrap();
        let [checks, cold] = ["check", "cold"].map(|word| tally.matches(word).count().to_string());
        let ratio = format!("{:.2}", seconds / scenario.least_seconds);
        row(&[
            scenario.name,
            &figure(seconds),
            &ratio,
            &scenario.target.to_string(),
            &checks,
            &cold,
        ]);
    }
}

fn project(scenario: &Scenario) -> Fixture {
    let Scenario { work, extra, .. } = scenario;
    let world = Fixture::with_project(&Vec::from_iter(
        (0..scenario.tasks).map(|n| task(&format!("t{n}"), &[])),
    ));
    world.commit(&world.repo, &[(".gitignore", "deps/\n")]);
    let agent = format!(
        "cat > /dev/null; id=$AGENTFLOW_TASK_ID\n\
         if [ $AGENTFLOW_ROLE = reviewer ]; then sleep {}; echo '{{\"decision\": \"pass\"}}'; exit; fi\n\
         sleep {work}\n{extra}\necho $id > $id.txt",
        work / 2.0
    );
    let mut config = format!(
        "[execution]\nenabled = true\n[runtimes.script]\nenabled = true\nrun = {}\n",
        world.script("agent", &agent)
    );
    if let Some(check) = scenario.check {
        let run = world.script("check", &format!("echo check >> \"$HOME/tally\"; {check}"));
        config +=
            &format!("[operations.test]\nrun = {run}\n[review]\nchecks = [\"test\"]\nbatch = 32\n");
    }
    if let Some(setup) = scenario.setup {
        let run = world.script("setup", setup);
        config += &format!(
            "[operations.deps]\nrun = {run}\n[worktree]\nsetup = [\"deps\"]\nreuse = true\n"
        );
    }
    world.configure(&config);
    world
}
