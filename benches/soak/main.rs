//! `cargo bench --bench soak` has many servers finish one DAG while they are killed at random.

#[allow(
    dead_code,
    unused_imports,
    reason = "shared with the tests, which use all of it"
)]
#[path = "../../tests/it/support/mod.rs"]
mod support;
#[cfg(unix)]
mod trial;

#[cfg(unix)]
fn main() {
    use clap::Parser;

    #[derive(Parser)]
    struct Options {
        #[arg(long, default_value_t = 32)]
        servers: usize,
        #[arg(long, default_value_t = 1000)]
        tasks: usize,
        /// The minimum number of kills
        #[arg(long, default_value_t = 200)]
        kills: usize,
        /// The seed for the DAG and each agent's choices. It does not control their timing
        #[arg(long, default_value_t = 1)]
        seed: u64,
        /// Land each task as one commit
        #[arg(long)]
        squash: bool,
        /// Reuse worktrees between tasks
        #[arg(long)]
        reuse: bool,
        /// Passed by cargo
        #[arg(long, hide = true)]
        bench: bool,
    }

    let Options {
        servers,
        tasks,
        kills,
        seed,
        squash,
        reuse,
        ..
    } = Options::parse();
    let began = std::time::Instant::now();
    let tally = trial::run(trial::Plan {
        servers,
        tasks,
        kills,
        seed,
        squash,
        reuse,
    });
    assert!(
        tally.kills_in_a_batch > 0 || tally.batches < 100,
        "no kill fell in a batch: {tally}"
    );
    println!(
        "{tasks} tasks on {servers} servers ended clean in {:.0?} (seed {seed})\n{tally}",
        began.elapsed()
    );
}

#[cfg(not(unix))]
fn main() {
    eprintln!("The soak needs Unix signals.");
}
