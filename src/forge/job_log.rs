//! Downloads the log of a GitHub Actions job, and cuts it to the part that failed.

use super::gh::{Gh, Repository};
use crate::error::Result;
use crate::model::Timestamp;
use crate::model::pull_request::Link;
use crate::model::text::failure_excerpt;
use crate::process::{cut_middle, plain_text};

/// How much of the failed step's output is kept.
const MAX_STEP_BYTES: usize = 10_000;
/// How much room the error lines of a longer step get in addition.
const MAX_ERROR_BYTES: usize = 3_000;

impl Gh {
    /// Returns the output of the job's failed step, without secrets.
    pub fn failed_step(&self, link: &Link, job_id: u64) -> Result<String> {
        let repository = &Repository::from_url(&link.url)?;
        let path = repository.path(&format!("actions/jobs/{job_id}/logs"));
        // A recent `gh` prints a log with colours only with this flag, which an older one rejects.
        let flag = "--allow-escape-sequences";
        let help = self.run(&["api", "--help"], &[])?;
        let flags = Vec::from_iter(plain_text(&help).contains(flag).then_some(flag));
        let log = plain_text(&self.request(repository, &path, &flags, &[])?);
        Ok(shorten(&self.secrets.redact(&failed_step_of(&log))))
    }
}

/// Returns the lines of the first step that failed, without their times. If no step reports a
/// failure, it returns all lines.
fn failed_step_of(log: &str) -> String {
    let lines = log.lines().map(|line| match line.split_once(' ') {
        Some((time, rest)) if Timestamp::parse(time).is_some() => rest,
        _ => line,
    });
    let lines = Vec::from_iter(lines);
    let is_exit = |line: &&str| line.starts_with("##[error]Process completed with exit code");
    let is_error = |line: &&str| line.starts_with("##[error]");
    let failure = lines.iter().position(is_exit);
    let Some(end) = failure.or_else(|| lines.iter().rposition(is_error)) else {
        return lines.join("\n");
    };
    let is_start = |line: &&str| line.starts_with("##[group]Run ");
    let start = lines[..end].iter().rposition(is_start).unwrap_or(0);
    lines[start..=end].join("\n")
}

/// Keeps the two ends of a long output, and the lines that report errors anywhere in it.
fn shorten(output: &str) -> String {
    if output.len() <= MAX_STEP_BYTES {
        return output.to_owned();
    }
    let errors = format!("The lines that report errors:\n{output}");
    format!(
        "{}\n\n{}",
        cut_middle(output, MAX_STEP_BYTES),
        failure_excerpt(&errors, MAX_ERROR_BYTES)
    )
}
