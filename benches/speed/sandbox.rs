//! Measures what the sandbox adds to one command, with 200 entries in the home folder.

use crate::support::{Fixture, Run, json, task};
use crate::{figure, header, median, milliseconds, row};

const SAMPLES: usize = 41;
const OPERATIONS: usize = 10;

pub fn run() {
    let world = Fixture::outside_temporary_folders();
    for number in 0..198 {
        world.write(&world.home, &[(&format!("entry-{number}/file"), "")]);
    }
    world.write(&world.home, &[(".ssh/id", "")]);
    world.make_repo();
    world.make_project(&[task("a", &[])]);
    header(&["ms", "Confined", "Not confined", "Added", "Target"]);
    for (name, measure) in [
        ("A check", check as fn(&Fixture) -> [f64; 2]),
        ("An agent's command", agent_command),
    ] {
        let [confined, plain] = measure(&world);
        row(&[
            name,
            &figure(confined),
            &figure(plain),
            &figure(confined - plain),
            "20",
        ]);
    }
}

/// Returns the medians of two measurements, whose samples alternate.
fn compare(measure: impl Fn(bool) -> f64) -> [f64; 2] {
    let samples: Vec<[f64; 2]> = (0..SAMPLES).map(|_| [true, false].map(&measure)).collect();
    [0, 1].map(|side| median(samples.iter().map(|sample| sample[side])))
}

/// Times `agentflow check` for each of its commands. That includes building the policy.
fn check(world: &Fixture) -> [f64; 2] {
    let names: Vec<String> = (0..OPERATIONS)
        .map(|number| format!("test{number}"))
        .collect();
    let operations = names
        .iter()
        .map(|name| format!("[operations.{name}]\nrun = [\"true\"]\n"));
    world.configure(&format!(
        "[review]\nchecks = {}\n{}",
        json!(names),
        String::from_iter(operations)
    ));
    compare(|is_confined| {
        let mut command = world.command(&["check"]);
        command.env("AGENTFLOW_SANDBOX", if is_confined { "on" } else { "off" });
        milliseconds(|| drop(Run::of(&mut command).ok())) / OPERATIONS as f64
    })
}

/// Times the wrapper, with the settings that agentflow gives to Claude Code.
fn agent_command(world: &Fixture) -> [f64; 2] {
    let file = world.dir.join("settings");
    let agent = world.script(
        "claude",
        &format!("printenv AGENTFLOW_CONFINE > {}", file.display()),
    );
    world.configure(&format!(
        "[execution]\nenabled = true\n[runtimes.claude]\nenabled = true\nrun = {agent}\n"
    ));
    world.cli(&["run", "--attempts=1"]);
    let settings = std::fs::read_to_string(file).unwrap();
    compare(|is_confined| {
        let (mut command, flag) = match is_confined {
            true => (world.command(&[]), "--confine"),
            false => (world.program("bash"), "-c"),
        };
        command
            .args([flag, "true"])
            .env("AGENTFLOW_CONFINE", &settings);
        milliseconds(|| drop(Run::of(&mut command).ok()))
    })
}
