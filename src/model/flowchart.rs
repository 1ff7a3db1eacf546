//! Renders a DAG as Markdown that contains a Mermaid flowchart and a short summary.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::phase::CountedDag;
use super::{State, Task};

/// The words that Mermaid treats as syntax when a node's name starts with them.
const KEYWORDS: &[&str] = &[
    "_blank",
    "_parent",
    "_self",
    "_top",
    "accDescr",
    "accTitle",
    "call",
    "class",
    "classDef",
    "click",
    "default",
    "direction",
    "end",
    "flowchart",
    "graph",
    "href",
    "interpolate",
    "linkStyle",
    "style",
    "subgraph",
];

/// The prefix of a node name that is generated because the task's id is not safe in Mermaid.
const ENCODED_ID_PREFIX: &str = "task__";

/// Returns the flowchart of the tasks, followed by the DAG's progress and each worker's tasks.
pub fn render(counted: &CountedDag, tasks: &[Task]) -> String {
    let CountedDag { dag, counts } = counted;
    let mut lines = vec![
        "```mermaid".to_owned(),
        "graph LR".to_owned(),
        format!(
            "    %% DAG {}: {} ({})",
            escape_mermaid(&dag.id),
            escape_mermaid(&dag.title),
            escape_mermaid(&dag.branch)
        ),
    ];
    let mut by_worker: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    for task in tasks {
        let id = escape_mermaid(&task.id);
        let title = escape_mermaid(&task.title);
        let worker = escape_mermaid(&task.assigned_worker);
        lines.push(format!(
            "    {}[\"{} {id}: {title}<br/>{worker}\"]",
            node_name(&task.id),
            icon(task.state)
        ));
        if let Some(worker) = task.assigned_worker.non_empty() {
            by_worker
                .entry(worker)
                .or_default()
                .push(escape_markdown(&task.id));
        }
    }
    for task in tasks {
        lines.extend(
            task.depends_on
                .iter()
                .map(|from| format!("    {} --> {}", node_name(from), node_name(&task.id))),
        );
    }
    lines.extend([
        "```\n".to_owned(),
        format!(
            "**{}** ({}) on {}\n",
            escape_markdown(&dag.title),
            counted.status(),
            escape_markdown(&dag.branch)
        ),
        format!(
            "{}/{} done, {} active, {} pending\n",
            counts.done,
            counts.total(),
            counts.active(),
            counts.assigned
        ),
    ]);
    lines.extend(
        by_worker
            .iter()
            .map(|(worker, ids)| format!("- {}: {}", escape_markdown(worker), ids.join(", "))),
    );
    lines.join("\n") + "\n"
}

fn icon(state: State) -> &'static str {
    match state {
        State::Assigned => "⏸️",
        State::Executing | State::ReviewPending => "🔄",
        State::ReworkNeeded => "🔁",
        State::Done => "✅",
        State::Cancelled => "❌",
    }
}

/// Returns the Mermaid node name for a task: the id itself, or a hex encoding of the id if Mermaid
/// would misread it.
fn node_name(id: &str) -> Cow<'_, str> {
    let is_letter =
        |c: char| c.is_ascii_alphanumeric() || c == '_' || matches!(c, '\u{4e00}'..='\u{9fcc}');
    let is_plain = id
        .split(['-', '.'])
        .all(|word| !word.is_empty() && word.chars().all(is_letter));
    // Mermaid starts a new token after leading digits and after Chinese text, so a keyword is also
    // recognized in those positions.
    let has_keyword = id.split(|c: char| !c.is_ascii()).any(|part| {
        let part = part.trim_start_matches(|c: char| c.is_ascii_digit());
        KEYWORDS.contains(&part.split(['-', '.']).next().unwrap_or(part))
    });
    if is_plain && !has_keyword && !id.starts_with(ENCODED_ID_PREFIX) {
        id.into()
    } else {
        format!("{ENCODED_ID_PREFIX}{}", hex::encode(id)).into()
    }
}

/// Escapes text for use inside the Mermaid block.
fn escape_mermaid(text: &str) -> String {
    // Mermaid recognizes a statement such as `direction TB` anywhere on a line, even inside quotes.
    escape(text, "\"#%&<>`\\;", |c| format!("#{};", c as u32))
        .replace("direction ", "direction#32;")
}

/// Escapes text for use in the Markdown below the Mermaid block.
fn escape_markdown(text: &str) -> String {
    escape(text, "&<>`*[]\\", |c| format!("&#{};", c as u32))
}

/// Puts `text` on one line, and replaces each character in `special` with the result of `entity`.
fn escape(text: &str, special: &str, entity: fn(char) -> String) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            _ if c.is_control() || c.is_whitespace() => escaped.push(' '),
            _ if special.contains(c) => escaped.push_str(&entity(c)),
            _ => escaped.push(c),
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_ids_that_mermaid_would_misread_are_renamed() {
        for id in ["a", "cart-total", "v1.2", "endpoint", "任务一", "back-end"] {
            assert_eq!(node_name(id), id);
        }
        for id in [
            "end",
            "style-guide",
            "1end",
            "two words",
            "a--b",
            "a-",
            "x[1]",
            "task__61",
        ] {
            assert_eq!(node_name(id), format!("task__{}", hex::encode(id)));
        }
    }

    #[test]
    fn label_text_cannot_close_the_node_or_the_code_block() {
        assert_eq!(
            escape_mermaid("\"] --> x\n```"),
            "#34;] --#62; x #96;#96;#96;"
        );
    }
}
