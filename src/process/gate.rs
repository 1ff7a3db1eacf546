//! Holds a new process back until its group is on record, so that no crash leaves a child that nobody can find.

use std::io;
use std::process::{Child, Command};

/// The program starts only if `admit`, given its id, answers true and we are still alive to hear it.
#[cfg(unix)]
pub(super) fn spawn(
    mut command: Command,
    admit: impl FnOnce(u32) -> bool + Send,
) -> io::Result<Child> {
    use std::io::{Read, Write};
    use std::os::unix::net::UnixStream;
    use std::os::unix::process::CommandExt;

    use rustix::process::{getpid, getppid};

    let (ours, theirs) = UnixStream::pair()?;
    // Short, because until it starts the child holds our file locks, even if we have died.
    theirs.set_read_timeout(Some(std::time::Duration::from_millis(2)))?;
    let parent = getpid();
    let wait_for_leave = move || {
        (&theirs).write_all(&std::process::id().to_ne_bytes())?;
        let mut admitted = [0];
        // End of file would not tell of the parent's death: we, and other new children, hold its end too.
        while (&theirs).read(&mut admitted).is_err() && getppid() == Some(parent) {}
        if admitted == [1] {
            Ok(())
        } else {
            Err(rustix::io::Errno::CANCELED.into())
        }
    };
    // SAFETY: the closure makes only async-signal-safe system calls, and neither allocates nor locks.
    unsafe { command.pre_exec(wait_for_leave) };
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let _hang_up = HangUp(&ours);
            let mut pid = [0; 4];
            (&ours).read_exact(&mut pid)?;
            (&ours).write_all(&[admit(u32::from_ne_bytes(pid)).into()])
        });
        let _hang_up = HangUp(&ours);
        command.spawn()
    })
}

/// Frees whichever side still waits, after a failed fork or a panic.
#[cfg(unix)]
struct HangUp<'a>(&'a std::os::unix::net::UnixStream);

#[cfg(unix)]
impl Drop for HangUp<'_> {
    fn drop(&mut self) {
        self.0.shutdown(std::net::Shutdown::Both).ok();
    }
}

/// Here the program has already begun when `admit` is asked.
#[cfg(not(unix))]
pub(super) fn spawn(
    mut command: Command,
    admit: impl FnOnce(u32) -> bool + Send,
) -> io::Result<Child> {
    let mut child = command.spawn()?;
    if admit(child.id()) {
        return Ok(child);
    }
    child.kill()?;
    Err(io::ErrorKind::Interrupted.into())
}
