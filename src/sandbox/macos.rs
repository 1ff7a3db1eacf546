//! Confines a command with `sandbox-exec`, the sandbox of macOS.

use std::fmt::Write;
use std::path::Path;
#[cfg(target_os = "macos")]
use std::{io, process::Command};

use super::policy::{FileRules, Permission};

#[cfg(target_os = "macos")]
const SANDBOX_EXEC: &str = "/usr/bin/sandbox-exec";

/// The start of every profile. Terminals and open files get their names in `/dev` only when they
/// are created, so they are granted by pattern.
const PREAMBLE: &str = r#"(version 1)
(allow default)
(deny file-write*)
(allow file-write* (regex #"^/dev/(ttys[0-9]+|fd/[0-9]+|stdout|stderr|dtracehelper)$"))
"#;

/// Renders the rules as a profile. In a profile the last matching line applies, and the rules come
/// with each folder before the paths in it.
pub fn profile(files: &FileRules) -> String {
    let mut profile = PREAMBLE.to_owned();
    for (path, permission) in files.iter() {
        let line = match permission {
            Permission::Hidden => "deny file-read-data file-write*",
            Permission::Read => "allow file-read-data",
            Permission::Write => "allow file-read-data file-write*",
        };
        writeln!(profile, "({line} (subpath {}))", quote(path)).ok();
    }
    profile
}

fn quote(path: &Path) -> String {
    let text = path.to_string_lossy();
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
}

/// Checks that a confined shell can write a granted folder, and can neither write another one nor
/// read a hidden file. This fails, for example, inside another sandbox.
#[cfg(target_os = "macos")]
pub fn probe() -> io::Result<()> {
    let folder = tempfile::tempdir()?;
    let granted = folder.path().join("granted");
    let hidden = folder.path().join("hidden");
    std::fs::create_dir(&granted)?;
    std::fs::write(&hidden, "text")?;
    let mut files = FileRules::default();
    files.set(&granted, Permission::Write);
    files.set(&hidden, Permission::Hidden);
    let mut shell = Command::new("/bin/sh");
    shell
        .args(["-c", "touch granted/new && ! touch new && ! cat hidden"])
        .env("PATH", "/usr/bin:/bin")
        .current_dir(folder.path());
    let output = confine(shell, &files)?
        .stdin(std::process::Stdio::null())
        .output()?;
    match output.status.success() {
        true => Ok(()),
        false => Err(io::Error::other(
            "sandbox-exec did not confine a test command",
        )),
    }
}

/// Returns a command that runs the program of `command` through `sandbox-exec`.
#[cfg(target_os = "macos")]
pub fn confine(command: Command, files: &FileRules) -> io::Result<Command> {
    // Find the program here, so that a missing one is an error at the start, as on other systems.
    let own_path = command.get_envs().find(|(name, _)| *name == "PATH");
    let search_path = match own_path {
        Some((_, value)) => value.map(ToOwned::to_owned),
        None => std::env::var_os("PATH"),
    };
    let dir = command.get_current_dir().unwrap_or(Path::new("."));
    let program = which::which_in(command.get_program(), search_path, dir)
        .map_err(|_| io::Error::from_raw_os_error(libc::ENOENT))?;
    let mut confined = Command::new(SANDBOX_EXEC);
    confined
        .args(["-p", &profile(files)])
        .arg(program)
        .args(command.get_args())
        .current_dir(dir);
    for (name, value) in command.get_envs() {
        match value {
            Some(value) => confined.env(name, value),
            None => confined.env_remove(name),
        };
    }
    Ok(confined)
}
