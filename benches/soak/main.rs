//! `cargo bench --bench soak`: many servers take one DAG to the end while they are killed at random.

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
        /// The fewest kills that count as a soak
        #[arg(long, default_value_t = 200)]
        kills: usize,
        /// Fixes the DAG and each agent's choices, but not their timing
        #[arg(long, default_value_t = 1)]
        seed: u64,
        /// Land each task as one commit
        #[arg(long)]
        squash: bool,
        /// Keep worktrees warm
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
