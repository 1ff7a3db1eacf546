//! What the hooks put before the model. Claude Code keeps 10,000 characters of each, so lists and names are cut.

use super::server::Server;
use crate::install::mode::Mode;
use crate::model::phase::CountedDag;
use crate::model::text::clip;
use crate::ops::health::Glance;

const NAME_BYTES: usize = 160;
const NOTE_BYTES: usize = 4000;
const MOST_LISTED: usize = 8;

const RULES: &str = "\
agentflow mode is on, and you are the leader. Plain requests go through the flows of the agentflow skill (intake, \
shape, goal; or resume, inspect), as if they began with /agentflow. Load the skill if it is not in view.
- Gate: call flow_ping from your own tool list first. If you cannot, say so and run the setup flow only. Never drive \
the server through a shell, raw JSON-RPC or SQLite.
- Dispatch: leader_tick, then spawn an agentflow-worker for each ready task (it calls task_claim and submits) and a \
separate agentflow-reviewer for each submitted one. With a ticket: task_prepare_start, spawn, then task_transition start.
- Write no product code and stay on the base branch. Name tasks by id and title. A failed call is never a success. Ask \
the user before dag_merge.";

pub fn rules(mode: &Mode, server: &Server) -> String {
    let mut lines = vec![RULES.to_owned()];
    lines.extend(server.alert().map(|alert| format!("Config alert: {alert}")));
    lines.extend(
        mode.namespace()
            .map(|id| format!("namespace_id: {}", clip(id, 512))),
    );
    lines.extend(mode.dag().map(|id| format!("dag_id: {}", clip(id, 512))));
    lines.extend(
        mode.note()
            .map(|note| format!("The user's note: {}", clip(note, NOTE_BYTES))),
    );
    lines.join("\n")
}

pub fn where_things_stand(glance: &Glance, mode: &Mode) -> String {
    let Glance {
        namespace,
        phase,
        progress,
        ..
    } = glance;
    let mut lines = vec![format!(
        "agentflow: this is namespace {}, in phase {phase}, {progress} done.",
        quoted(&namespace.id)
    )];
    lines.extend(listed(&glance.open_dags, "open DAGs", |CountedDag { dag, counts }| {
        let (id, title, branch) = (quoted(&dag.id), quoted(&dag.title), quoted(&dag.branch));
        let (done, ready, waiting) = (counts.done, counts.ready, counts.blocked + counts.parked);
        format!("DAG {id} {title} on {branch}: {done} of {} done, {ready} ready, {waiting} blocked.", counts.total())
    }));
    lines.extend(listed(&glance.running, "running tasks", |task| {
        format!(
            "Task {} {} is {}.",
            quoted(&task.id),
            quoted(&task.title),
            task.state
        )
    }));
    if !glance.running.is_empty() {
        lines.push(
            "Their agents may still be at work: check project_blockers before you spawn another."
                .into(),
        );
    }
    lines.extend(
        glance
            .next_steps
            .iter()
            .take(3)
            .map(|step| format!("Next: {}", clip(step, 600).replace(char::is_control, " "))),
    );
    lines.push(match mode.is_on() {
        true => {
            "Sticky mode is on: go on as the leader, by the agentflow skill's resume flow.".into()
        }
        false => {
            "If the user wants to go on with it, use the agentflow skill's resume flow.".into()
        }
    });
    lines.join("\n")
}

fn listed<T>(items: &[T], what: &str, line: impl Fn(&T) -> String) -> impl Iterator<Item = String> {
    let more = (items.len() > MOST_LISTED)
        .then(|| format!("… and {} more {what}.", items.len() - MOST_LISTED));
    items
        .iter()
        .take(MOST_LISTED)
        .map(line)
        .chain(more)
        .map(|line| format!("- {line}"))
}

/// Quoted, so that a title cannot pass for a line of ours.
fn quoted(name: &impl ToString) -> String {
    format!("{:?}", clip(&name.to_string(), NAME_BYTES))
}
