//! A DAG as a Mermaid flowchart in Markdown.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::phase::CountedDag;
use super::{State, Task};

/// Words that Mermaid reads as syntax at the start of a node's name.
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

/// Starts every name that stands in for an id.
const STAND_IN: &str = "task__";

pub fn render(counted: &CountedDag, tasks: &[Task]) -> String {
    let CountedDag { dag, counts } = counted;
    let mut lines = vec![
        "```mermaid".to_owned(),
        "graph LR".to_owned(),
        format!(
            "    %% DAG {}: {} ({})",
            label(&dag.id),
            label(&dag.title),
            label(&dag.branch)
        ),
    ];
    let mut by_worker: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    for task in tasks {
        let (id, title, worker) = (
            label(&task.id),
            label(&task.title),
            label(&task.assigned_worker),
        );
        lines.push(format!(
            "    {}[\"{} {id}: {title}<br/>{worker}\"]",
            node_name(&task.id),
            icon(task.state)
        ));
        if let Some(worker) = task.assigned_worker.given() {
            by_worker.entry(worker).or_default().push(prose(&task.id));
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
            prose(&dag.title),
            counted.status(),
            prose(&dag.branch)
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
            .map(|(worker, ids)| format!("- {}: {}", prose(worker), ids.join(", "))),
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

/// The id itself, unless Mermaid would misread it.
fn node_name(id: &str) -> Cow<'_, str> {
    let is_letter =
        |c: char| c.is_ascii_alphanumeric() || c == '_' || matches!(c, '\u{4e00}'..='\u{9fcc}');
    let is_plain = id
        .split(['-', '.'])
        .all(|word| !word.is_empty() && word.chars().all(is_letter));
    // Mermaid starts a new token after leading digits and after Chinese text, and a keyword may be that token.
    let has_keyword = id.split(|c: char| !c.is_ascii()).any(|run| {
        let run = run.trim_start_matches(|c: char| c.is_ascii_digit());
        KEYWORDS.contains(&run.split(['-', '.']).next().unwrap_or(run))
    });
    if is_plain && !has_keyword && !id.starts_with(STAND_IN) {
        id.into()
    } else {
        format!("{STAND_IN}{}", hex::encode(id)).into()
    }
}

fn label(text: &str) -> String {
    // Mermaid finds a `direction TB` statement anywhere on a line, quotes or not.
    escape(text, "\"#%&<>`\\;", |c| format!("#{};", c as u32))
        .replace("direction ", "direction#32;")
}

fn prose(text: &str) -> String {
    escape(text, "&<>`*[]\\", |c| format!("&#{};", c as u32))
}

/// One line, with each `special` character as `entity` spells it.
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
    fn a_label_cannot_end_its_node_or_its_fence() {
        assert_eq!(label("\"] --> x\n```"), "#34;] --#62; x #96;#96;#96;");
    }
}
