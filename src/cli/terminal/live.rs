//! Output that keeps coming: a screen redrawn in place, or lines as things happen.

use std::io::Write;
use std::time::Duration;

use anstream::{AutoStream, ColorChoice};

use super::output::delivered;
use super::text::{Text, dim};
use crate::error::Result;
use crate::store::Watch;

const POLL: Duration = Duration::from_millis(100);
/// Times on the screen move and tasks go stale without any write, so a wait also ends after this many polls.
const POLLS_PER_REFRESH: usize = 10;

/// Waits a second, or less if the database changes. `false` if nobody reads stdout any more.
pub fn wait(watch: &mut Watch) -> Result<bool> {
    for _ in 0..POLLS_PER_REFRESH {
        std::thread::sleep(POLL);
        if watch.changed()? {
            break;
        }
    }
    Ok(!reader_has_gone())
}

/// Overwrites the terminal's screen, line by line so that it does not flicker. No mode is switched on, so Ctrl-C
/// leaves nothing to restore.
pub fn redraw(mut lines: Vec<Text>, (columns, rows): (usize, usize)) -> Result<bool> {
    const HOME: &str = "\x1B[H";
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
    delivered(write!(stdout, "{HOME}{frame}{CLEAR_BELOW}").and_then(|()| stdout.flush()))
}

/// Without this, `agentflow log --follow | head -1` would linger until its next write.
#[cfg(unix)]
fn reader_has_gone() -> bool {
    use rustix::event::{PollFd, PollFlags, Timespec, poll};
    let stdout = std::io::stdout();
    let mut polled = [PollFd::new(&stdout, PollFlags::OUT)];
    poll(&mut polled, Some(&Timespec::default())).is_ok()
        && polled[0]
            .revents()
            .intersects(PollFlags::ERR | PollFlags::HUP)
}

#[cfg(not(unix))]
fn reader_has_gone() -> bool {
    false
}
