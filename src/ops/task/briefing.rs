//! One text with all that a fresh agent needs to do a task or to review it.

use std::path::PathBuf;

use super::diff::ShownDiff;
use crate::error::Result;
use crate::model::attempt;
use crate::model::prompt::Prompt;
use crate::model::text::{clip, fenced, some_of};
use crate::model::{AgentId, Dag, DeclaredRoute, Namespace, Task, Transition, Worker};
use crate::ops::workspace::Arrival;
use crate::store::{Db, StoredDiff};

const DESCRIPTION_BYTES: usize = 16_000;
const REASON_BYTES: usize = 32_000;
/// Some thousands of files.
const LISTING_BYTES: usize = 200_000;
const NOTE_BYTES: usize = 600;
const DEPENDENCIES_TOLD: usize = 12;
const LESSONS_OF_A_KIND: usize = 3;

/// A task with the records around it.
pub struct Assignment<'a> {
    namespace: &'a Namespace,
    task: &'a Task,
    pub worker: Worker,
    pub dag: Dag,
}

impl<'a> Assignment<'a> {
    pub fn read(db: &Db, namespace: &'a Namespace, task: &'a Task) -> Result<Self> {
        let (worker, dag) = (
            db.worker(&namespace.id, &task.assigned_worker)?,
            db.dag(&namespace.id, &task.dag_id)?,
        );
        Ok(Self {
            namespace,
            task,
            worker,
            dag,
        })
    }

    pub fn prompt(&self) -> String {
        let Self {
            namespace,
            task,
            worker,
            dag,
        } = self;
        Prompt {
            namespace,
            worker,
            task: Some(task),
            dag: Some(dag),
            title: "",
            review_diff: None,
        }
        .render()
    }

    pub fn for_worker(&self, db: &Db, arrival: &Arrival, has_tools: bool) -> Result<String> {
        let task = self.task;
        let mut text = Briefing(self.prompt());
        text.describe(task, has_tools);
        text.goal(db, task)?;
        text.list(
            "Read first",
            required_reads(self.namespace, &self.dag, &self.worker),
        );
        text.list("Questions and answers", answers(task));
        text.list("Why it came back", reasons_it_came_back(db, task)?);
        text.section("Merge", &self.merge_advice(arrival.conflicts.as_deref()));
        text.section(
            "To mend first",
            &arrival
                .broken_set_up
                .as_ref()
                .map(ToString::to_string)
                .unwrap_or_default(),
        );
        text.section(
            "Git",
            "Never use `git stash`: all worktrees share one stash.",
        );
        text.list("Delivered by its dependencies", deliveries(db, task)?);
        text.list("From the handbook", lessons(db, task)?);
        text.list("If you are blocked", self.ways_out());
        let route = DeclaredRoute::of_task_or_worker(&task.metadata, &self.worker.profile.metadata);
        if route.is_set() {
            text.section(
                "Route",
                &format!(
                    "Meant for provider {}, model {}.",
                    route.provider, route.model
                ),
            );
        }
        Ok(text.0)
    }

    fn ways_out(&self) -> Vec<String> {
        let profile = &self.worker.profile;
        let ways = [
            ("Try", profile.recovery_policy.join("; ")),
            ("Playbook", profile.stuck_playbook.clone()),
            ("Fall back on", profile.fallback_mcp.join(", ")),
            ("Then escalate", profile.escalation_mode.clone()),
        ];
        ways.iter()
            .filter(|(_, way)| !way.is_empty())
            .map(|(label, way)| format!("{label}: {way}"))
            .collect()
    }

    fn merge_advice(&self, conflicts: Option<&[String]>) -> String {
        let Dag {
            branch,
            base_branch,
            ..
        } = &self.dag;
        match conflicts {
            Some([]) => {
                "The newer work is merged into your worktree already, without conflicts.".into()
            }
            Some(files) => format!(
                "A merge is under way in your worktree. Resolve the conflicts in {}, keeping both sides' intent. \
                 A binary or deleted file has no markers, and is taken as you leave it. Do not abort the merge; \
                 submitting concludes it.",
                some_of(files)
            ),
            None if self.task.work.failed_landing.is_some() => {
                format!("Run `git merge {branch}` in your worktree, if you have not.")
            }
            None if self.task.work.merges_base => {
                format!("Run `git merge {base_branch}` in your worktree, if you have not.")
            }
            None => String::new(),
        }
    }
}

/// `agent_id` is known to a claim; a leader learns it only after spawning the agent.
pub fn how_to_submit(task: &Task, agent_id: Option<&AgentId>) -> String {
    let place = match (agent_id, &task.work.checkout) {
        (None, Some(checkout)) => checkout.worktree_path.display().to_string(),
        _ => "worktree_path".to_owned(),
    };
    format!(
        "\n\n## Finish\nEdit only under {place}. Then call task_transition {{{}, transition: \"submit\", diary, \
         commit_message, brief: true}}; it commits for you.",
        addressing(task, agent_id)
    )
}

pub fn for_reviewer(db: &Db, task: &Task, has_tools: bool) -> Result<String> {
    let commit = task
        .work
        .review
        .as_ref()
        .map_or("", |review| &*review.commit);
    let mut text = Briefing(format!(
        "Review commit {commit} against the task below. Change no files."
    ));
    text.describe(task, has_tools);
    text.goal(db, task)?;
    text.list("Questions and answers", answers(task));
    text.list("Sent back before, because", reasons_it_came_back(db, task)?);
    if let Some(entry) = db.task_diary(&task.namespace_id, &task.id)?.last() {
        text.section(
            "The worker's own account (a claim to check)",
            &clip(&entry.content, 4 * NOTE_BYTES),
        );
    }
    text.list(
        "The worker's concerns",
        attempt::concerns(&db.attempts(&task.namespace_id, &task.id)?),
    );
    let stored = db
        .diff(&task.namespace_id, &task.id)?
        .unwrap_or_else(|| StoredDiff {
            is_whole: true,
            ..Default::default()
        });
    let rest = |call: &str| {
        if has_tools {
            format!("{call} pages through all of it")
        } else {
            "Read the rest in the worktree".into()
        }
    };
    if let Some(since) = stored.since_review.as_deref() {
        text.diff(
            "Changed since that verdict",
            since.into(),
            "Nothing.",
            &rest("task_diff {since_review: true}"),
        );
    }
    text.diff(
        "Diff",
        (&stored).into(),
        "The submission changes no files.",
        &rest("task_diff"),
    );
    Ok(text.0)
}

pub fn how_to_decide(task: &Task, agent_id: &AgentId) -> String {
    format!(
        "\n\n## Decide\nIf it meets every criterion and you found no bug, call task_transition {{{}, transition: \
         \"pass\", brief: true}}. Otherwise give transition: \"rework\" and a reason that says what to change.",
        addressing(task, Some(agent_id))
    )
}

fn addressing(task: &Task, agent_id: Option<&AgentId>) -> String {
    let agent = agent_id
        .map(|id| format!(", agent_id: {:?}", &**id))
        .unwrap_or_default();
    format!(
        "namespace_id: {:?}, task_id: {:?}{agent}",
        &*task.namespace_id, &*task.id
    )
}

pub struct Briefing(pub String);

impl Briefing {
    /// A huge description is cut only for an agent that `has_tools` to read the rest with.
    fn describe(&mut self, task: &Task, has_tools: bool) {
        self.0
            .push_str(&format!("\n\n# Task {}: {}", task.id, task.title));
        if has_tools && task.description.len() > DESCRIPTION_BYTES {
            self.0.extend([
                "\n",
                &clip(&task.description, DESCRIPTION_BYTES),
                "\n[task_get gives the rest.]",
            ]);
        } else if !task.description.is_empty() {
            self.0.extend(["\n", &task.description]);
        }
        self.list("Acceptance criteria", &task.acceptance_criteria);
        self.list("Expected files", &task.output_files);
    }

    fn diff(&mut self, heading: &str, diff: ShownDiff, if_empty: &str, the_rest: &str) {
        self.section(
            heading,
            if diff.text.is_empty() && !diff.is_cut {
                if_empty
            } else {
                &diff.text
            },
        );
        if diff.is_cut {
            self.0
                .push_str(&format!("\n[The diff is cut here. {the_rest}.]"));
            self.section("All its files", &clip(&diff.listing, LISTING_BYTES));
        }
    }

    fn goal(&mut self, db: &Db, task: &Task) -> Result<()> {
        let goal = db
            .plan_goal(&task.namespace_id, &task.dag_id)?
            .unwrap_or_default();
        self.quote("The goal that this task is one part of", &goal);
        Ok(())
    }

    /// A section of somebody else's text, whose headings cannot pass for ours.
    pub fn quote(&mut self, heading: &str, text: &str) {
        if !text.trim().is_empty() {
            self.section(heading, &fenced(text));
        }
    }

    /// Nothing, if `body` is empty.
    pub fn section(&mut self, heading: &str, body: &str) {
        if !body.is_empty() {
            self.0.extend(["\n\n## ", heading, "\n", body]);
        }
    }

    pub fn list(&mut self, heading: &str, items: impl IntoIterator<Item = impl AsRef<str>>) {
        let lines: Vec<String> = items
            .into_iter()
            .map(|item| format!("- {}", item.as_ref()))
            .collect();
        self.section(heading, &lines.join("\n"));
    }
}

fn answers(task: &Task) -> impl Iterator<Item = String> {
    task.work
        .answers
        .iter()
        .map(|it| format!("Asked: {}\n  Answered: {}", it.question, it.answer))
}

/// The last review's reason, and that of the last reassignment if it came later.
fn reasons_it_came_back(db: &Db, task: &Task) -> Result<Vec<String>> {
    let (mut review, mut reassignment) = (None, None);
    for event in db.history(&task.namespace_id, &task.id)? {
        let mut reason = clip(&event.reason, REASON_BYTES);
        if event.reason.len() > REASON_BYTES {
            reason += "\n[Cut here. task_history, or `agentflow show`, has the rest.]";
        }
        match event.transition {
            Transition::Rework if reason.is_empty() => {
                review = Some("The reviewer gave no reason.".to_owned())
            }
            Transition::Rework => review = Some(reason.into_owned()),
            Transition::Reassign => {
                reassignment = Some(format!(
                    "It was reassigned; the earlier work is in the worktree. {reason}"
                ));
            }
            Transition::Submit => reassignment = None,
            _ => {}
        }
    }
    Ok(review.into_iter().chain(reassignment).collect())
}

fn deliveries(db: &Db, task: &Task) -> Result<Vec<String>> {
    let mut lines = Vec::new();
    for id in task.depends_on.iter().take(DEPENDENCIES_TOLD) {
        let Some(dependency) = db.find_task(&task.namespace_id, id)? else {
            continue;
        };
        let mut line = format!("{id} ({})", clip(&dependency.title, NOTE_BYTES));
        // After a rework, the last entry tells only of the correction.
        let diary = db.task_diary(&task.namespace_id, id)?;
        for (lead, entry) in [
            (": ", diary.first()),
            (" Later: ", diary.get(1..).and_then(<[_]>::last)),
        ] {
            if let Some(entry) = entry {
                line.extend([lead, &clip(entry.content.trim(), NOTE_BYTES)]);
            }
        }
        if let Some(review) = dependency
            .work
            .review
            .filter(|review| !review.files.is_empty())
        {
            line.extend([" Files: ", &clip(&review.files, NOTE_BYTES)]);
        }
        lines.push(line);
    }
    if let Some(rest) = task
        .depends_on
        .get(DEPENDENCIES_TOLD..)
        .filter(|rest| !rest.is_empty())
    {
        lines.push(format!("also {}", some_of(rest)));
    }
    Ok(lines)
}

fn lessons(db: &Db, task: &Task) -> Result<Vec<String>> {
    let about = format!(
        "{} {} {}",
        task.title,
        task.tags.join(" "),
        clip(&task.description, 4 * NOTE_BYTES)
    );
    let (knowledge, pitfalls) = db.relevant_lessons(
        &task.namespace_id,
        &task.assigned_worker,
        &about,
        LESSONS_OF_A_KIND,
    )?;
    let knowledge = knowledge
        .iter()
        .map(|item| format!("{}: {}", item.topic, item.content));
    let pitfalls = pitfalls.iter().map(|item| {
        format!(
            "Pitfall ({}): {} | Fix: {}",
            item.scenario, item.problem, item.solution
        )
    });
    Ok(knowledge
        .chain(pitfalls)
        .map(|line| clip(&line, NOTE_BYTES).into_owned())
        .collect())
}

/// The worker's own list, else the project's shape file; then the DAG's shape file.
pub fn required_reads(namespace: &Namespace, dag: &Dag, worker: &Worker) -> Vec<String> {
    let existing = |path: Option<PathBuf>| {
        path.filter(|path| path.is_file())
            .map(|path| path.display().to_string())
    };
    let mut reads = worker.profile.required_reads.clone();
    let dag_shape = namespace
        .workdir()
        .zip(dag.shape_path())
        .map(|(workdir, path)| workdir.join(path));
    let dag_shape = existing(dag_shape.map(|path| path.components().collect()));
    reads.extend(dag_shape.filter(|path| !worker.profile.required_reads.contains(path)));
    if reads.is_empty() {
        reads.extend(existing(namespace.shape_file()));
    }
    reads
}
