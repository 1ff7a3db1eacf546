//! The one spawner: no shell, a process group of its own, a time-out and capped output.

mod child;
mod gate;
mod group;
mod outcome;
mod pipe;
mod running;
pub mod table;

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process as os;
use std::time::Duration;

use crate::error::{Code, Error, Result};
pub use child::{Child, Heard};

pub use group::Group;
use group::{Apart, Origin};
pub use outcome::{End, ProcessOutcome, plain_text, tail};
use running::Running;

#[derive(Clone, Debug)]
pub struct Command {
    /// A relative program with a slash is relative to `dir`.
    pub argv: Vec<String>,
    pub dir: PathBuf,
    /// Added to our own environment.
    pub env: Vec<(String, String)>,
    pub stdin: Vec<u8>,
    pub timeout: Duration,
    /// Both streams are appended here as they arrive.
    pub log: Option<PathBuf>,
}

pub fn spawn(command: &Command) -> Result<Child> {
    start(command, |mut prepared, origin| {
        let child = prepared.spawn()?;
        let group = Group::of_child(child.id(), origin).dated();
        Ok((child, group))
    })
}

/// As [`spawn`], but the program starts only once `record` has stored its group.
pub fn spawn_recorded(
    command: &Command,
    record: impl FnOnce(&Group) -> Result<()> + Send,
) -> Result<Child> {
    let mut recorded = Ok(());
    let child = start(command, |prepared, origin| {
        let mut group = Group::default();
        let child = gate::spawn(prepared, |pid| {
            group = Group::of_child(pid, origin).dated();
            recorded = record(&group);
            recorded.is_ok()
        })?;
        Ok((child, group))
    });
    recorded.and(child)
}

fn start(
    command: &Command,
    launch: impl FnOnce(os::Command, Origin) -> io::Result<(os::Child, Group)>,
) -> Result<Child> {
    let Some((program, args)) = command.argv.split_first() else {
        return Err(Error::invalid(
            "The command is empty.",
            "Give `run` a program and its arguments.",
        ));
    };
    let mut prepared = os::Command::new(locate(program, &command.dir));
    prepared
        .args(args)
        .current_dir(&command.dir)
        .envs(command.env.iter().cloned());
    group::detach(&mut prepared, Apart::Session);
    let log = command.log.as_deref().map(open_log).transpose()?;
    let running = Running::start(
        prepared,
        &command.stdin,
        command.timeout,
        log,
        |mut prepared| {
            let origin = Origin::stamp(&mut prepared)?;
            launch(prepared, origin)
        },
    );
    running
        .map(Child::new)
        .map_err(|cause| cannot_start(program, &command.dir, &cause))
}

pub struct Captured {
    pub end: End,
    /// The last mebibyte.
    pub stderr: Vec<u8>,
}

/// Runs a command whose stdout is data, which goes to `on_stdout` piece by piece. `go_on` is as for [`Child::wait`].
pub fn stream(
    mut command: os::Command,
    stdin: &[u8],
    timeout: Duration,
    go_on: impl FnMut() -> bool,
    on_stdout: impl FnMut(&[u8]),
) -> io::Result<Captured> {
    group::detach(&mut command, Apart::ProcessGroup);
    let origin = Origin::stamp(&mut command)?;
    let mut running = Running::start(command, stdin, timeout, None, |mut command| {
        let child = command.spawn()?;
        let group = Group::of_child(child.id(), origin);
        Ok((child, group))
    })?;
    let end = running.finish(go_on, on_stdout);
    Ok(Captured {
        end,
        stderr: running.stderr.into_bytes(),
    })
}

fn locate(program: &str, dir: &Path) -> PathBuf {
    if program.contains(std::path::is_separator) {
        let path = dir.join(program);
        let path = std::path::absolute(&path).unwrap_or(path);
        // On Windows `./gradlew` means the `gradlew.bat` beside it.
        if cfg!(windows) {
            which::which(&path).unwrap_or(path)
        } else {
            path
        }
    } else if cfg!(windows) {
        // Windows itself finds only `.exe`, and `npm` is `npm.cmd`.
        which::which(program).unwrap_or_else(|_| program.into())
    } else {
        program.into()
    }
}

fn open_log(path: &Path) -> Result<File> {
    let mut options = File::options();
    options.create(true).append(true);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    path.parent()
        .map_or(Ok(()), fs::create_dir_all)
        .and_then(|()| options.open(path))
        .map_err(|cause| Error::io(format_args!("open the log {}", path.display()), &cause))
}

fn cannot_start(program: &str, dir: &Path, cause: &io::Error) -> Error {
    if !dir.is_dir() {
        let message = format!(
            "Could not start `{program}`: the folder {} does not exist.",
            dir.display()
        );
        return Error::new(
            Code::NotFound,
            message,
            "Restore that folder, then repeat the call.",
        );
    }
    let hint = match cause.kind() {
        io::ErrorKind::PermissionDenied => "Make the program executable, then repeat the call.",
        _ => {
            "Install the program, or correct `run` in agentflow.toml and ask the user to run `agentflow trust`."
        }
    };
    Error::new(
        Code::ConfigInvalid,
        format!("Could not start `{program}`: {cause}."),
        hint,
    )
}

#[cfg(all(test, unix))]
mod tests;
