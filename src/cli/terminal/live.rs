//! Support for commands that keep running, such as `status --watch` and `log --follow`: waiting for
//! a change in the database, and redrawing the screen.

use std::io::Write;
use std::time::Duration;

use anstream::{AutoStream, ColorChoice};

use super::output::allow_closed_pipe;
use super::text::{Text, dim};
use crate::error::Result;
use crate::store::Watch;

const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// The number of polls after which a wait ends even if nothing was written. Elapsed times on the
/// screen change, and tasks become stale, without any write to the database.
const POLLS_PER_REFRESH: usize = 10;

/// Waits until the database changes, for at most one second. Returns `false` if stdout has been
/// closed, in which case the command should end.
pub fn wait_for_change(watch: &mut Watch) -> Result<bool> {
    for _ in 0..POLLS_PER_REFRESH {
        std::thread::sleep(POLL_INTERVAL);
        if watch.changed()? {
            break;
        }
    }
    Ok(!stdout_is_closed())
}

/// Replaces the contents of the screen with `lines`, truncated to the terminal's size. Returns
/// `false` if stdout has been closed.
///
/// Each line is cleared just before it is rewritten, which avoids flicker. No terminal mode is
/// changed, so there is nothing to restore after Ctrl-C.
pub fn redraw(mut lines: Vec<Text>, (columns, rows): (usize, usize)) -> Result<bool> {
    const CURSOR_HOME: &str = "\x1B[H";
    const CLEAR_LINE: &str = "\x1B[2K";
    const CLEAR_BELOW: &str = "\x1B[J";
    if lines.len() >= rows {
        let hidden = lines.split_off(rows.saturating_sub(2)).len();
        lines.push(dim(format_args!(
            "… {hidden} more lines; `agentflow status` prints them all"
        )));
    }
    let coloured = AutoStream::choice(&std::io::stdout()) != ColorChoice::Never;
    let draw = |line: Text| {
        let line = line.fit(columns);
        format!(
            "{CLEAR_LINE}{}\n",
            if coloured {
                line.ansi().to_string()
            } else {
                line.to_string()
            }
        )
    };
    let frame: String = lines.into_iter().map(draw).collect();
    let mut stdout = AutoStream::always(std::io::stdout()).lock();
    allow_closed_pipe(
        write!(stdout, "{CURSOR_HOME}{frame}{CLEAR_BELOW}").and_then(|()| stdout.flush()),
    )
}

/// Returns whether the reading end of stdout has been closed. Without this check,
/// `agentflow log --follow | head -1` would keep running until its next write.
#[cfg(unix)]
fn stdout_is_closed() -> bool {
    use rustix::event::{PollFd, PollFlags, Timespec, poll};
    let stdout = std::io::stdout();
    let mut polled = [PollFd::new(&stdout, PollFlags::OUT)];
    poll(&mut polled, Some(&Timespec::default())).is_ok()
        && polled[0]
            .revents()
            .intersects(PollFlags::ERR | PollFlags::HUP)
}

#[cfg(not(unix))]
fn stdout_is_closed() -> bool {
    false
}
