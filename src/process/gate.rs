//! Delays the start of a new program until the caller has recorded its process id.
//!
//! Without this, a crash between starting a child and recording it would leave a process that no
//! later agentflow could find and terminate.

use std::io;
use std::process::{Child, Command};

/// Spawns `command`, but runs its program only if `admit` returns `true` for the new process id.
///
/// 1. After the fork and before `exec`, the child sends its id over a socket pair and waits.
/// 2. A thread in the parent calls `admit` and sends back the answer. This needs a thread, because
///    `Command::spawn` blocks until `exec`.
/// 3. The child runs the program if the answer is yes. It fails if the answer is no, or if the
///    parent dies before answering.
#[cfg(unix)]
pub(super) fn spawn(
    mut command: Command,
    admit: impl FnOnce(u32) -> bool + Send,
) -> io::Result<Child> {
    use std::io::{Read, Write};
    use std::os::unix::net::UnixStream;
    use std::os::unix::process::CommandExt;

    use rustix::process::{getpid, getppid};

    let (parent_socket, child_socket) = UnixStream::pair()?;
    // The timeout is short so that the child quickly notices if we die. Until `exec`, it keeps our
    // file locks alive.
    child_socket.set_read_timeout(Some(std::time::Duration::from_millis(2)))?;
    let parent = getpid();
    let wait_for_permission = move || {
        (&child_socket).write_all(&std::process::id().to_ne_bytes())?;
        let mut admitted = [0];
        // Poll the parent's id, because its death would not cause end of file. This child and other
        // newly forked children also have the parent's socket open.
        while (&child_socket).read(&mut admitted).is_err() && getppid() == Some(parent) {}
        if admitted == [1] {
            Ok(())
        } else {
            Err(rustix::io::Errno::CANCELED.into())
        }
    };
    // SAFETY: the closure makes only async-signal-safe system calls, and neither allocates nor
    // locks.
    unsafe { command.pre_exec(wait_for_permission) };
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let _shutdown = ShutdownOnDrop(&parent_socket);
            let mut pid = [0; 4];
            (&parent_socket).read_exact(&mut pid)?;
            (&parent_socket).write_all(&[admit(u32::from_ne_bytes(pid)).into()])
        });
        let _shutdown = ShutdownOnDrop(&parent_socket);
        command.spawn()
    })
}

/// Shuts down the socket when dropped. This unblocks whichever side is still waiting after a failed
/// fork or a panic.
#[cfg(unix)]
struct ShutdownOnDrop<'a>(&'a std::os::unix::net::UnixStream);

#[cfg(unix)]
impl Drop for ShutdownOnDrop<'_> {
    fn drop(&mut self) {
        self.0.shutdown(std::net::Shutdown::Both).ok();
    }
}

/// Spawns `command`, and kills it if `admit` returns `false`. On this platform the program is
/// already running when `admit` is called.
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
