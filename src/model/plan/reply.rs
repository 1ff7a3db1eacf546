//! Extracts the plan from a planner agent's final message.

use super::line::{Kind, fence, kind_of};

/// Returns the plan in `reply`, without the planner's introduction. If the plan is inside a code
/// block, the fences and any text after the block are removed too.
pub fn extract_plan(reply: &str) -> String {
    let lines: Vec<&str> = reply.lines().collect();
    let is_task = |line: &&str| matches!(kind_of(line, false), Kind::Task { .. });
    let plan = match (
        lines.iter().position(is_task),
        lines.iter().rposition(is_task),
    ) {
        (Some(first), Some(last)) => match opening_fence(&lines[..first]) {
            Some((start, mark)) => &lines[start + 1..last + closing_fence(&lines[last..], mark)],
            None => {
                let title = lines[..first]
                    .iter()
                    .position(|line| line.starts_with("# "));
                &lines[title.unwrap_or(0)..]
            }
        },
        _ => &lines[..],
    };
    plan.join("\n").trim().to_owned() + "\n"
}

// Markdown's own rule cannot find the code block around a plan. Code blocks inside the plan often
// use the same fence, and the first of them would end the outer block. So the inner fences are
// assumed to come in pairs, and the fence without a partner is the outer one.

/// Returns the index and the backticks or tildes of the fence that is still open at the end of
/// `lines`.
fn opening_fence<'a>(lines: &[&'a str]) -> Option<(usize, &'a str)> {
    let mut inner = None;
    for (index, (mark, language)) in fences(lines).rev() {
        let opens_plan = ["markdown", "md"]
            .iter()
            .any(|name| language.eq_ignore_ascii_case(name));
        inner = match inner {
            Some((_, closing)) if closing == mark => None,
            None if opens_plan => return Some((index, mark)),
            _ => Some((index, mark)),
        };
    }
    inner
}

/// Returns the index of the line that closes the fence `mark`, or `lines.len()` if none does.
fn closing_fence(lines: &[&str], mark: &str) -> usize {
    let mut unpaired = None;
    for (index, (_, language)) in fences(lines).filter(|(_, (other, _))| other.starts_with(mark)) {
        unpaired = match unpaired {
            // A fence with a language opens a new block, so the previous one closed the plan.
            Some(closing) if !language.is_empty() => return closing,
            Some(_) => None,
            None => Some(index),
        };
    }
    unpaired.unwrap_or(lines.len())
}

/// Returns each fence in `lines` as `(index, (mark, language))`.
fn fences<'a>(lines: &[&'a str]) -> impl DoubleEndedIterator<Item = (usize, (&'a str, &'a str))> {
    lines
        .iter()
        .enumerate()
        .filter_map(|(index, line)| Some((index, fence(line)?)))
}
