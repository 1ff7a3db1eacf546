//! The one spawner: no shell, a process group of its own, a time-out and capped output.

mod gate;
mod group;
mod outcome;
mod pipe;
pub mod table;

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{self as os, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use crate::error::{Code, Error, Result};
pub use group::Group;
pub use outcome::{End, Outcome, tail};
use pipe::Capture;

/// How much of the end of each stream an [`Outcome`] keeps.
const KEPT_BYTES: usize = 1 << 20;
const ASK_EVERY: Duration = Duration::from_millis(200);

#[derive(Clone, Debug)]
pub struct Command {
    /// A relative program with a slash is relative to `dir`.
    pub argv: Vec<String>,
    pub dir: PathBuf,
    /// Added to our own environment.
    pub env: Vec<(String, String)>,
    /// Sent once the child is waited for.
    pub stdin: Vec<u8>,
    pub timeout: Duration,
    /// Both streams are appended here as they arrive.
    pub log: Option<PathBuf>,
}

pub fn spawn(command: &Command) -> Result<Child> {
    start(command, |mut prepared| prepared.spawn())
}

/// As [`spawn`], but the program starts only once `record` has stored its group.
pub fn spawn_recorded(command: &Command, record: impl FnOnce(&Group) -> Result<()> + Send) -> Result<Child> {
    let mut recorded = Ok(());
    let admit = |group: &Group| {
        recorded = record(group);
        recorded.is_ok()
    };
    let child = start(command, |prepared| gate::spawn(prepared, admit));
    recorded.and(child)
}

fn start(command: &Command, launch: impl FnOnce(os::Command) -> io::Result<os::Child>) -> Result<Child> {
    let Some((program, args)) = command.argv.split_first() else {
        return Err(Error::invalid("The command is empty.", "Give `run` a program and its arguments."));
    };
    let mut prepared = os::Command::new(locate(program, &command.dir));
    prepared.args(args).current_dir(&command.dir).envs(command.env.iter().cloned());
    let log = command.log.as_deref().map(open_log).transpose()?;
    let running = Running::start(prepared, &command.stdin, KEPT_BYTES, log, launch)
        .map_err(|cause| cannot_start(program, &command.dir, &cause))?;
    let group = Group::led_by(running.child.id());
    Ok(Child { running, group, timeout: command.timeout })
}

/// Runs a command whose stdout is data, so it is kept whole and as bytes.
pub fn capture(command: os::Command, stdin: &[u8], timeout: Duration) -> io::Result<Captured> {
    Ok(Running::start(command, stdin, usize::MAX, None, |mut command| command.spawn())?.finish(timeout, || true))
}

pub struct Captured {
    pub end: End,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

pub struct Child {
    running: Running,
    group: Group,
    timeout: Duration,
}

impl Child {
    pub fn group(&self) -> Group {
        self.group.clone()
    }

    /// Gives it the lowest priority, where the system has such a thing.
    pub fn give_way(&self) {
        #[cfg(unix)]
        rustix::process::setpriority_process(Some(rustix::process::Pid::from_child(&self.running.child)), 19).ok();
    }

    /// Asks `go_on` about five times a second; `false` or the time-out ends the whole group.
    /// What a command that exits by itself leaves in the background lives on, until [`Group::end`].
    pub fn wait(self, go_on: impl FnMut() -> bool) -> Outcome {
        let Captured { end, stdout, stderr } = self.running.finish(self.timeout, go_on);
        Outcome { end, stdout: outcome::text(&stdout), stderr: outcome::text(&stderr) }
    }
}

struct Running {
    child: os::Child,
    stdin: Vec<u8>,
    started: Instant,
    stdout: Capture,
    stderr: Capture,
}

impl Running {
    fn start(
        mut command: os::Command,
        stdin: &[u8],
        stdout_cap: usize,
        log: Option<File>,
        launch: impl FnOnce(os::Command) -> io::Result<os::Child>,
    ) -> io::Result<Self> {
        let (stdout, out) = Capture::open(stdout_cap, log.as_ref().map(File::try_clone).transpose()?)?;
        let (stderr, err) = Capture::open(KEPT_BYTES, log)?;
        // Never inherited: our own stdin may be the protocol stream.
        command.stdin(if stdin.is_empty() { Stdio::null() } else { Stdio::piped() }).stdout(out).stderr(err);
        group::detach(&mut command);
        Ok(Self { child: launch(command)?, stdin: stdin.to_vec(), started: Instant::now(), stdout, stderr })
    }

    fn finish(mut self, timeout: Duration, mut go_on: impl FnMut() -> bool) -> Captured {
        if let Some(mut pipe) = self.child.stdin.take() {
            // A child is free not to read its input.
            thread::spawn(move || pipe.write_all(&self.stdin).ok());
        }
        let pid = self.child.id();
        let exit = exit_of(self.child);
        let end = loop {
            let left = timeout.saturating_sub(self.started.elapsed());
            let cut_short = match exit.recv_timeout(left.min(ASK_EVERY)) {
                Ok(status) => break status.code().map_or(End::Signalled, End::Exited),
                Err(RecvTimeoutError::Disconnected) => break End::Signalled,
                Err(RecvTimeoutError::Timeout) if left <= ASK_EVERY => End::TimedOut,
                Err(RecvTimeoutError::Timeout) if go_on() => continue,
                Err(RecvTimeoutError::Timeout) => End::Stopped,
            };
            group::end(pid);
            break cut_short;
        };
        Captured { end, stdout: self.stdout.close(), stderr: self.stderr.close() }
    }
}

fn exit_of(mut child: os::Child) -> Receiver<ExitStatus> {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || child.wait().map(|status| sender.send(status)));
    receiver
}

fn locate(program: &str, dir: &Path) -> PathBuf {
    if program.contains(std::path::is_separator) {
        let path = dir.join(program);
        std::path::absolute(&path).unwrap_or(path)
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
        let message = format!("Could not start `{program}`: the folder {} does not exist.", dir.display());
        return Error::new(Code::NotFound, message, "Restore that folder, then repeat the call.");
    }
    let hint = match cause.kind() {
        io::ErrorKind::PermissionDenied => "Make the program executable, then repeat the call.",
        _ => "Install the program, or correct `run` in agentflow.toml and ask the user to run `agentflow trust`.",
    };
    Error::new(Code::ConfigInvalid, format!("Could not start `{program}`: {cause}."), hint)
}

#[cfg(all(test, unix))]
mod tests;
