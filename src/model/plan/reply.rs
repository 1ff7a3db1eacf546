//! Finding the plan in a planner's last words.

use super::line::{Kind, fence, kind_of};

/// The plan, without the fence around it and without what the planner said before or after that.
pub fn plan_in_reply(reply: &str) -> String {
    let lines: Vec<&str> = reply.lines().collect();
    let is_task = |line: &&str| matches!(kind_of(line, false), Kind::Task { .. });
    let plan = match (
        lines.iter().position(is_task),
        lines.iter().rposition(is_task),
    ) {
        (Some(first), Some(last)) => match opening_fence(&lines[..first]) {
            Some((start, mark)) => &lines[start + 1..last + closing_fence(&lines[last..], mark)],
            None => {
                &lines[lines[..first]
                    .iter()
                    .position(|line| line.starts_with("# "))
                    .unwrap_or(0)..]
            }
        },
        _ => &lines[..],
    };
    plan.join("\n").trim().to_owned() + "\n"
}

// The fences inside a plan are often no shorter than the one around it, so Markdown's own rule would end it early.
// Instead they are taken to come in pairs, and the one around the plan is the one left over.

/// The fence that is still open at the end of `lines`.
fn opening_fence<'a>(lines: &[&'a str]) -> Option<(usize, &'a str)> {
    let mut inner = None;
    for (at, (mark, language)) in fences(lines).rev() {
        let opens_plan = ["markdown", "md"]
            .iter()
            .any(|name| language.eq_ignore_ascii_case(name));
        inner = match inner {
            Some((_, closing)) if closing == mark => None,
            None if opens_plan => return Some((at, mark)),
            _ => Some((at, mark)),
        };
    }
    inner
}

/// Where the fence `mark` is closed, or else the end.
fn closing_fence(lines: &[&str], mark: &str) -> usize {
    let mut unpaired = None;
    for (at, (_, language)) in fences(lines).filter(|(_, (other, _))| other.starts_with(mark)) {
        unpaired = match unpaired {
            // This one opens a block, so the one before it closed the plan.
            Some(closing) if !language.is_empty() => return closing,
            Some(_) => None,
            None => Some(at),
        };
    }
    unpaired.unwrap_or(lines.len())
}

fn fences<'a>(lines: &[&'a str]) -> impl DoubleEndedIterator<Item = (usize, (&'a str, &'a str))> {
    lines
        .iter()
        .enumerate()
        .filter_map(|(at, line)| Some((at, fence(line)?)))
}
