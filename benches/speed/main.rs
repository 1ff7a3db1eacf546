//! `cargo bench --bench speed [-- store|cycle|team|dag|sandbox]` prints the figures of docs/performance.md
//! as Markdown tables.

mod cycle;
mod dag;
#[cfg(any(target_os = "linux", target_os = "macos"))]
mod sandbox;
mod server;
mod store;
#[allow(
    dead_code,
    unused_imports,
    reason = "the tests' fixture, of which this needs only a part"
)]
#[path = "../../tests/it/support/mod.rs"]
mod support;
mod team;

use std::time::Instant;

fn main() {
    let wanted: Vec<String> = std::env::args()
        .skip(1)
        .filter(|arg| !arg.starts_with('-'))
        .collect();
    let parts: &[(&str, fn())] = &[
        ("store", store::run),
        ("cycle", cycle::run),
        ("team", team::run),
        ("dag", dag::run),
        #[cfg(any(target_os = "linux", target_os = "macos"))]
        ("sandbox", sandbox::run),
    ];
    for (name, run) in parts {
        if wanted.is_empty() || wanted.iter().any(|word| word == name) {
            run();
            println!();
        }
    }
}

fn milliseconds(work: impl FnOnce()) -> f64 {
    let began = Instant::now();
    work();
    began.elapsed().as_secs_f64() * 1e3
}

fn median(samples: impl IntoIterator<Item = f64>) -> f64 {
    let mut samples: Vec<f64> = samples.into_iter().collect();
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

/// Formats a number with three significant digits.
fn figure(value: f64) -> String {
    let decimals = if value > 0.0 {
        (2.0 - value.log10().floor()).clamp(0.0, 3.0) as usize
    } else {
        0
    };
    format!("{value:.decimals$}")
}

fn header(columns: &[&str]) {
    println!(
        "| {} |\n|---|{}",
        columns.join(" | "),
        "--:|".repeat(columns.len() - 1)
    );
}

fn row(cells: &[&str]) {
    println!("| {} |", cells.join(" | "));
}
