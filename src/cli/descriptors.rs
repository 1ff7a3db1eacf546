//! Each waiting call holds a few open files, and macOS starts a process with room for 256.

/// Raises the soft limit on open files as far as is of use. Where that fails, the old one will do for most work.
#[cfg(unix)]
pub fn raise_limit() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

    /// The most that every macOS allows. Children inherit it, and some walk through all of it on starting.
    const ENOUGH: u64 = 10_240;

    let limit = getrlimit(Resource::Nofile);
    let wanted = limit.maximum.map_or(ENOUGH, |maximum| maximum.min(ENOUGH));
    if limit.current.is_some_and(|current| current < wanted)
        && let Err(cause) = setrlimit(
            Resource::Nofile,
            Rlimit {
                current: Some(wanted),
                ..limit
            },
        )
    {
        tracing::debug!(%cause, "cannot raise the limit on open files");
    }
}

#[cfg(not(unix))]
pub fn raise_limit() {}
