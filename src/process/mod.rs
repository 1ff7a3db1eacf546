//! Starts and supervises child processes. All of agentflow's commands are started here.
//!
//! A command runs without a shell, in its own process group, with a timeout, and with a limit on
//! how much of its output is kept.

mod child;
mod gate;
mod group;
mod outcome;
mod pipe;
mod stopwatch;
pub mod table;

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process as os;
use std::time::Duration;

use crate::error::{Action, Code, Error, Fault, Result};
use crate::sandbox::Confinement;
use crate::secrets::Secrets;
pub use child::{Child, ChildEvent};

use child::RunningProcess;
pub use group::ProcessGroup;
use group::{Isolation, Origin};
pub use outcome::{ExitReason, ProcessOutcome, cut_middle, plain_text, tail};
use pipe::Log;
pub use pipe::MAX_LINE_BYTES;
pub use stopwatch::Stopwatch;

/// A program to run, with its arguments, environment and limits.
#[derive(Clone, Debug)]
pub struct Command {
    /// The program and its arguments. A relative program path that contains a slash is resolved
    /// against `dir`.
    pub argv: Vec<String>,
    /// The working directory.
    pub dir: PathBuf,
    /// Variables to add to the environment that the child inherits.
    pub env: Vec<(String, String)>,
    /// The initial input. If it is empty, the child's stdin is the null device.
    pub stdin: Vec<u8>,
    pub timeout: Duration,
    /// A file to which stdout and stderr are appended as they arrive.
    pub log: Option<PathBuf>,
    /// The user's secrets. They and all others are redacted from the log and from the outcome.
    pub secrets: Secrets,
    pub confinement: Confinement,
}

/// Starts `command` in a new session, and returns without waiting for it.
pub fn spawn(command: &Command) -> Result<Child> {
    start(command, |mut prepared, origin| {
        let child = prepared.spawn()?;
        let group = ProcessGroup::of_child(child.id(), origin).with_start_time();
        Ok((child, group))
    })
}

/// Like [`spawn`], but the program starts only after `record` has stored its process group. If
/// `record` fails, its error is returned.
pub fn spawn_recorded(
    command: &Command,
    record: impl FnOnce(&ProcessGroup) -> Result<()> + Send,
) -> Result<Child> {
    let mut recorded = Ok(());
    let child = start(command, |prepared, origin| {
        let mut group = ProcessGroup::default();
        let child = gate::spawn(prepared, |pid| {
            group = ProcessGroup::of_child(pid, origin).with_start_time();
            recorded = record(&group);
            recorded.is_ok()
        })?;
        Ok((child, group))
    });
    recorded.and(child)
}

/// Prepares `command`, and calls `launch` to spawn it.
fn start(
    command: &Command,
    launch: impl FnOnce(os::Command, Origin) -> io::Result<(os::Child, ProcessGroup)>,
) -> Result<Child> {
    let Some((program, args)) = command.argv.split_first() else {
        return Err(Error::invalid(
            "The command is empty.",
            "Set `run` to a program and its arguments.",
        )
        .with_fault(Fault::NeedsPerson));
    };
    let mut prepared = os::Command::new(resolve_program(program, &command.dir));
    prepared
        .args(args)
        .current_dir(&command.dir)
        .envs(command.env.iter().cloned());
    let confined = command.confinement.apply(prepared);
    let mut prepared = confined.map_err(|cause| start_error(program, &command.dir, &cause))?;
    group::detach(&mut prepared, Isolation::Session);
    let log = || -> Result<Option<Log>> {
        let file = command.log.as_deref().map(open_log).transpose()?;
        Ok(file.map(|file| Log::new(file, &command.secrets)))
    };
    let running = RunningProcess::start(
        prepared,
        &command.stdin,
        command.timeout,
        [log()?, log()?],
        |mut prepared| {
            let origin = Origin::mark_command(&mut prepared)?;
            launch(prepared, origin)
        },
    );
    running
        .map(|running| Child::new(running, command.secrets.clone()))
        .map_err(|cause| start_error(program, &command.dir, &cause))
}

/// The result of [`stream`].
pub struct StreamOutcome {
    pub end: ExitReason,
    /// The last mebibyte of stderr.
    pub stderr: Vec<u8>,
}

/// Runs a command to its end, and passes its stdout to `on_stdout` in chunks, unchanged.
///
/// Use this if stdout is data and not a log. `should_continue` works as in [`Child::wait`].
pub fn stream(
    mut command: os::Command,
    stdin: &[u8],
    timeout: Duration,
    should_continue: impl FnMut() -> bool,
    on_stdout: impl FnMut(&[u8]),
) -> io::Result<StreamOutcome> {
    group::detach(&mut command, Isolation::ProcessGroup);
    let origin = Origin::mark_command(&mut command)?;
    let mut running =
        RunningProcess::start(command, stdin, timeout, [None, None], |mut command| {
            let child = command.spawn()?;
            let group = ProcessGroup::of_child(child.id(), origin);
            Ok((child, group))
        })?;
    let end = running.finish(should_continue, on_stdout);
    Ok(StreamOutcome {
        end,
        stderr: running.stderr.into_bytes(),
    })
}

/// Returns the path with which to start `program` when the working directory is `dir`.
fn resolve_program(program: &str, dir: &Path) -> PathBuf {
    if program.contains(std::path::is_separator) {
        let path = dir.join(program);
        let path = std::path::absolute(&path).unwrap_or(path);
        // On Windows, `./gradlew` should resolve to `gradlew.bat` in the same folder.
        if cfg!(windows) {
            which::which(&path).unwrap_or(path)
        } else {
            path
        }
    } else if cfg!(windows) {
        // Windows searches the PATH only for `.exe` files, but `npm`, for example, is `npm.cmd`.
        which::which(program).unwrap_or_else(|_| program.into())
    } else {
        program.into()
    }
}

/// Opens a log file for appending. On Unix, a new file is readable only by its owner.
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

/// Builds the error for a program that could not be started.
fn start_error(program: &str, dir: &Path, cause: &io::Error) -> Error {
    if !dir.is_dir() {
        let message = format!(
            "Could not start `{program}`: the folder {} does not exist.",
            dir.display()
        );
        return Error::new(
            Code::NotFound,
            message,
            Action::Repeat.after("Restore that folder"),
        )
        .with_fault(Fault::NeedsPerson);
    }
    let hint = match cause.kind() {
        io::ErrorKind::PermissionDenied => Action::Repeat.after("Make the program executable"),
        _ => Action::Trust.after("Install the program. Or correct `run` in agentflow.toml"),
    };
    Error::new(
        Code::ConfigInvalid,
        format!("Could not start `{program}`: {cause}."),
        hint,
    )
    .with_fault(Fault::of_io(cause))
}

#[cfg(all(test, unix))]
mod tests;
