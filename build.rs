//! The build script. It gives the binary its commit and build date through the compile-time
//! variables `AGENTFLOW_COMMIT` and `AGENTFLOW_BUILD_DATE`.

use std::path::Path;
use std::process::Command;
use std::time::{Duration, SystemTime};
use std::{env, fs};

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rerun-if-env-changed=SOURCE_DATE_EPOCH");
    // Debug builds do not record the commit, because every new commit would force a rebuild.
    let commit = if env::var("PROFILE").is_ok_and(|profile| profile == "release") {
        packaged_commit()
            .or_else(checked_out_commit)
            .unwrap_or_else(|| "unknown".into())
    } else {
        "dev".into()
    };
    println!("cargo::rustc-env=AGENTFLOW_COMMIT={commit:.12}");

    // Reproducible builds set the date through `SOURCE_DATE_EPOCH`.
    let fixed_seconds = env::var("SOURCE_DATE_EPOCH")
        .ok()
        .and_then(|seconds| seconds.parse().ok());
    let time = fixed_seconds.map_or_else(SystemTime::now, |seconds| {
        SystemTime::UNIX_EPOCH + Duration::from_secs(seconds)
    });
    println!(
        "cargo::rustc-env=AGENTFLOW_BUILD_DATE={}",
        humantime::format_rfc3339_seconds(time)
    );
}

/// Returns the commit that `cargo package` recorded as `"sha1": "…"` in `.cargo_vcs_info.json`.
fn packaged_commit() -> Option<String> {
    let info = fs::read_to_string(".cargo_vcs_info.json").ok()?;
    Some(info.split_once("\"sha1\"")?.1.split('"').nth(1)?.to_owned())
}

/// Returns the commit that is checked out, and tells Cargo to rebuild when it changes.
fn checked_out_commit() -> Option<String> {
    // Without this check, sources that were unpacked inside another repository would report the
    // commit of that repository.
    if !Path::new(".git").exists() {
        return None;
    }
    let git = |args: &[&str]| {
        let output = Command::new("git")
            .args(args)
            .output()
            .ok()
            .filter(|output| output.status.success())?;
        Some(String::from_utf8_lossy(&output.stdout).trim().to_owned())
    };
    for name in ["HEAD", "logs/HEAD"] {
        if let Some(path) =
            git(&["rev-parse", "--git-path", name]).filter(|path| Path::new(path).exists())
        {
            println!("cargo::rerun-if-changed={path}");
        }
    }
    git(&["rev-parse", "HEAD"])
}
