//! Confines a command with Landlock, the Linux kernel's sandbox for unprivileged programs.
//!
//! Landlock denies everything that no rule grants, and a rule covers a whole folder. To hide a
//! path, everything around it is therefore granted: its siblings, and the siblings of each of its
//! parents. Listing folders is not restricted, because build tools list the parents of a project.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use landlock::{
    ABI, AccessFs, BitFlags, CompatLevel, Compatible, PathBeneath, Ruleset, RulesetAttr,
    RulesetCreated, RulesetCreatedAttr,
};
use rustix::fs::{Mode, OFlags};
use rustix::thread::CapabilitySet;

use super::policy::{FileRules, Permission, cover};

/// The oldest usable version of Landlock. The first one forbids every rename across folders.
const MIN_VERSION: ABI = ABI::V2;

/// Confines a thread of this process, and checks that it can then no longer write.
pub fn probe() -> io::Result<()> {
    let confine_and_write = || {
        restrict_this_thread(&descriptor(empty_ruleset()?)?)?;
        match File::options().write(true).open("/dev/null") {
            Err(denied) if denied.kind() == io::ErrorKind::PermissionDenied => Ok(()),
            _ => Err(io::Error::other("Landlock did not deny a write")),
        }
    };
    let thread = std::thread::Builder::new().spawn(confine_and_write)?;
    thread.join().unwrap_or_else(|_| Err(unsupported()))
}

/// Makes `command` confine itself just before its program starts.
pub fn confine(mut command: Command, files: &FileRules) -> io::Result<Command> {
    let ruleset = descriptor(ruleset(files)?)?;
    // SAFETY: the closure makes only system calls, and neither allocates nor locks.
    unsafe { command.pre_exec(move || restrict_this_thread(&ruleset)) };
    Ok(command)
}

fn ruleset(files: &FileRules) -> io::Result<RulesetCreated> {
    let hidden = files.paths(Permission::Hidden).filter(|path| path.exists());
    let hidden: Vec<&Path> = hidden.collect();
    let search_path = std::env::var_os("PATH").unwrap_or_default();
    let search_path: Vec<PathBuf> = std::env::split_paths(&search_path).collect();
    let known: Vec<&Path> = search_path.iter().map(PathBuf::as_path).collect();

    let mut ruleset = empty_ruleset()?;
    let granted = files.iter().filter(|(_, rule)| *rule != Permission::Hidden);
    for (root, permission) in granted.chain([(Path::new("/"), Permission::Read)]) {
        for path in cover(root, &hidden, &known) {
            grant(&mut ruleset, &path, AccessFs::ReadFile.into())?;
        }
        if permission == Permission::Write {
            grant(&mut ruleset, root, write_rights())?;
        }
    }
    Ok(ruleset)
}

/// Returns a ruleset that denies reading and writing everywhere.
fn empty_ruleset() -> io::Result<RulesetCreated> {
    Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessFs::from_write(MIN_VERSION) | AccessFs::ReadFile)
        .map(|ruleset| ruleset.set_compatibility(CompatLevel::BestEffort))
        .and_then(|ruleset| ruleset.handle_access(AccessFs::Truncate))
        .map_err(|_| unsupported())?
        .create()
        .map_err(io::Error::other)
}

/// Returns the rights for a writable folder. Creating a device is not among them.
fn write_rights() -> BitFlags<AccessFs> {
    (AccessFs::from_write(MIN_VERSION) | AccessFs::Truncate)
        & !(AccessFs::MakeBlock | AccessFs::MakeChar)
}

/// Adds a rule for `path`, unless it has disappeared or the user cannot reach it anyway.
fn grant(ruleset: &mut RulesetCreated, path: &Path, rights: BitFlags<AccessFs>) -> io::Result<()> {
    use rustix::io::Errno;
    // A rule for the target of a link could expose a hidden path, so links are not followed.
    let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    match rustix::fs::open(path, flags, Mode::empty()) {
        Ok(file) => ruleset
            .add_rule(PathBeneath::new(file, rights))
            .map(drop)
            .map_err(io::Error::other),
        Err(cause @ (Errno::MFILE | Errno::NFILE | Errno::NOMEM)) => Err(cause.into()),
        Err(_) => Ok(()),
    }
}

fn descriptor(ruleset: RulesetCreated) -> io::Result<OwnedFd> {
    Option::from(ruleset).ok_or_else(unsupported)
}

fn unsupported() -> io::Error {
    io::Error::other("it needs Linux 5.19 or later, with Landlock enabled")
}

/// Applies `ruleset` to the calling thread and to all that it starts. This is safe to call between
/// `fork` and `exec`.
fn restrict_this_thread(ruleset: &OwnedFd) -> io::Result<()> {
    rustix::thread::set_no_new_privs(true)?;
    // With either of these capabilities, root could read the variables of an unconfined process in
    // `/proc`.
    let dropped = CapabilitySet::SYS_ADMIN | CapabilitySet::PERFMON;
    let mut capabilities = rustix::thread::capabilities(None)?;
    if capabilities.permitted.intersects(dropped) {
        capabilities.effective -= dropped;
        capabilities.permitted -= dropped;
        rustix::thread::set_capabilities(None, capabilities)?;
    }
    // SAFETY: the call takes a file descriptor and flags, and touches no memory.
    match unsafe { libc::syscall(libc::SYS_landlock_restrict_self, ruleset.as_raw_fd(), 0) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}
