//! The briefing of the final review: what was asked for, what was built, and how to verify it.

use super::lifecycle::Job;
use super::role::{NO_TOOLS, RoleBriefing, command_list};
use crate::error::Result;
use crate::git::Repo;
use crate::model::plan::FinalReview;
use crate::model::prompt::Prompt;
use crate::model::provenance::CommitRange;
use crate::model::text::{clip, fenced};
use crate::model::verification::{Assessment, MAX_COMMANDS, Requirement};
use crate::model::{CommitId, Dag, State, Task};
use crate::ops::plan::dag;
use crate::ops::task::Briefing;
use crate::ops::{flags, landing};
use crate::store::{Db, TaskFilter};

/// A larger diff would leave a model no room to read the code around it.
const MAX_DIFF_BYTES: usize = 256 * 1024;
const MAX_LIST_BYTES: usize = 60_000;

/// Returns the briefing of a separate final review of `span`.
pub fn of_dag(job: &Job, dag: &Dag, span: &CommitRange) -> Result<RoleBriefing> {
    let Job {
        cx,
        namespace,
        repo,
        spec,
        ..
    } = job;
    let mut text = Briefing(String::new());
    if let Some(id) = &spec.persona {
        let prompt = Prompt {
            namespace,
            worker: &cx.store.read(|db| db.worker(&namespace.id, id))?,
            task: None,
            dag: Some(dag),
            title: &dag.title,
            review_diff: None,
        };
        text.0 = prompt.render() + "\n\n";
    }
    text.0 += &format!(
        "This is the final review of the branch {}, before a person merges it into {}. Each task \
         has passed a review of its own, but nobody has tried the whole.",
        dag.branch, dag.base_branch
    );
    cx.store.read(|db| describe_dag(&mut text, db, dag))?;
    append_unreviewed_commits(&mut text, job, dag, span)?;
    text.flags(&flags::of_branch(cx, repo, &namespace.id, span)?);
    append_diff(&mut text, "The whole diff", repo, &span.fork, &span.tip)?;
    if let Some(earlier) = earlier_review(job, dag)? {
        let decision = match earlier.passed {
            true => "passed the branch",
            false => "asked for rework",
        };
        let heading = format!("The last final review {decision}");
        text.section(&heading, &fenced(&earlier.reason));
        if repo.has_commit(&earlier.commit) {
            let heading = "Changed since that review";
            append_diff(&mut text, heading, repo, &earlier.commit, &span.tip)?;
        }
    }
    finish(text, job, dag, span)
}

/// Returns the briefing for the reviewer of a DAG's only task, who also does the final review.
/// `task_briefing` is what any reviewer of that task gets.
pub fn of_only_task(
    job: &Job,
    dag: &Dag,
    span: &CommitRange,
    task_briefing: &str,
) -> Result<RoleBriefing> {
    let mut text = Briefing(format!(
        "This is the final review of the branch {}, which has only one task, before a person \
         merges it into {}. {task_briefing}",
        dag.branch, dag.base_branch
    ));
    let landed = landing::span(&job.cx, &job.repo, dag)?;
    append_unreviewed_commits(&mut text, job, dag, &landed)?;
    finish(text, job, dag, span)
}

fn earlier_review(job: &Job, dag: &Dag) -> Result<Option<FinalReview>> {
    let ns = &dag.namespace_id;
    job.cx
        .store
        .read(|db| db.previous_final_review(ns, &dag.id))
}

/// Appends the previous review's evidence, and adds the instructions.
fn finish(mut text: Briefing, job: &Job, dag: &Dag, span: &CommitRange) -> Result<RoleBriefing> {
    if let Some(disproved) = job.disproved_pass(dag, &span.tip)? {
        append_assessment(&mut text, &disproved.assessment);
        text.section(
            "Evidence failed",
            "The last review passed this very commit, but a command above failed when agentflow \
             ran it. Find out why. If the command is wrong, correct it. If the code is wrong, ask \
             for rework. A command that fails again makes your verdict a rework.",
        );
    } else if let Some(earlier) = earlier_review(job, dag)? {
        append_assessment(&mut text, &earlier.assessment);
    }
    let ns = &dag.namespace_id;
    job.cx.store.read(|db| text.not_checked(db, ns))?;
    let diff_command = format!("git diff {} HEAD", span.fork);
    let runtime = &job.spec.runtime;
    let checks = command_list("These have passed already:", &runtime.check_lines());
    let commands = match job.may_run_evidence() {
        true => format!(
            "agentflow runs up to {MAX_COMMANDS} commands with `sh -c`, each in a clean checkout \
             after the setup, with and without the change, and publishes them with their output."
        ),
        false => "The commands cannot be run here, and are published for a person to try.".into(),
    };
    let instructions = format!(
        "\n\n## Decide\nYou are in a checkout of the change, in which the project's setup has run. \
         Change no files there, and keep scratch files in a temporary folder. `{diff_command}` \
         shows the whole change.{checks}{} {NO_TOOLS}\n\
         1. List the requirements, in the user's own words. They win over the plan.\n\
         2. Try each one as a user would, with awkward input too.\n\
         3. Read the diff for any other fault, such as a bug, parts that do not fit together, \
         unused code or outdated docs.\n\n\
         End your answer with one JSON object that has these keys:\n\
         - decision: \"pass\", or \"rework\" if something should keep this from being merged.\n\
         - reason: for a pass, one sentence. For a rework, every finding, with its place and what \
         to change.\n\
         - summary: what the whole branch does, written for its pull request.\n\
         - requirements: a list of objects with `requirement` and `command`. {commands} A command \
         must be short and self-contained, use the feature as a user would (not through a new test \
         file), print what it sees, and exit 0 only if the requirement holds. Leave it out if \
         none can show that. Add `location`, the PATH:LINE at which the change meets it.\n\
         - notes: a list of what the person who merges should know, including the earlier notes \
         and concerns that still matter. Nothing else from above reaches that person.\n",
        runtime.caveat()
    );
    Ok(RoleBriefing {
        body: text.0,
        instructions,
        commands: vec![diff_command],
    })
}

/// Appends what an earlier final review wrote, which the next one can reuse.
fn append_assessment(text: &mut Briefing, earlier: &Assessment) {
    text.quote("The last final review's summary", &earlier.summary);
    let notes = bullet_list(earlier.notes.iter().cloned());
    text.section("The last final review's notes", &notes);
    let requirements = earlier.requirements.iter().map(Requirement::describe);
    text.section(
        "The last final review's requirements (give again all that still apply)",
        &Vec::from_iter(requirements).join("\n"),
    );
}

/// Appends the user's request, the plan, and what came up while the tasks were done.
fn describe_dag(text: &mut Briefing, db: &Db, dag: &Dag) -> Result<()> {
    let ns = &dag.namespace_id;
    let plan = db.plan(ns, &dag.id)?.unwrap_or_default();
    let tasks = db.tasks(ns, &TaskFilter::dag(&dag.id))?;
    text.users_words(&plan.request, usize::MAX);
    let goal = if plan.goal.is_empty() {
        &dag.title
    } else {
        &plan.goal
    };
    text.quote("The plan's goal", goal);
    text.section("The tasks", &bullet_list(tasks.iter().map(describe_task)));
    let answers = tasks.iter().flat_map(|task| &task.work.answers);
    let answers =
        answers.map(|pair| format!("Asked: {}\nAnswered: {}", pair.question, pair.answer));
    text.section("What the user answered the workers", &bullet_list(answers));
    let notes = dag::task_notes(db, dag, |attempts| attempts)?.into_iter();
    let notes = notes.map(|note| format!("{}: {}", note.task_id.unwrap_or_default(), note.text));
    text.section(
        "The workers' concerns and the reviewers' notes",
        &bullet_list(notes),
    );
    Ok(())
}

fn describe_task(task: &Task) -> String {
    let Task { id, title, .. } = task;
    if task.state == State::Cancelled {
        return format!("{id}: {title} (cancelled, so it is no longer wanted)");
    }
    let criteria = task
        .acceptance_criteria
        .iter()
        .map(|criterion| format!("\n- {criterion}"));
    format!("{id}: {title}{}", String::from_iter(criteria))
}

fn append_unreviewed_commits(
    text: &mut Briefing,
    job: &Job,
    dag: &Dag,
    span: &CommitRange,
) -> Result<()> {
    let commits = landing::traced_commits(&job.cx, &job.repo, dag, span)?;
    let unreviewed = commits.iter().filter(|traced| traced.is_unreviewed());
    let unreviewed = unreviewed.map(|traced| traced.commit.short_description());
    text.section("Commits that nobody has reviewed", &bullet_list(unreviewed));
    Ok(())
}

/// Formats a list of limited size. An item's further lines are indented, so that none of them can
/// be mistaken for one of the briefing's headings.
fn bullet_list(items: impl Iterator<Item = String>) -> String {
    let lines: Vec<String> = items
        .map(|item| format!("- {}", item.replace('\n', "\n    ")))
        .collect();
    clip(&lines.join("\n"), MAX_LIST_BYTES).into_owned()
}

fn append_diff(
    text: &mut Briefing,
    heading: &str,
    repo: &Repo,
    from: &CommitId,
    to: &CommitId,
) -> Result<()> {
    let diff = repo.compare(from, to, &[])?;
    let patch = diff.patch(0, MAX_DIFF_BYTES)?;
    if patch.text.is_empty() {
        text.section(heading, "No file has changed.");
    }
    text.quote(heading, &repo.secrets().redact_diff(&patch.text));
    if patch.next.is_some() {
        text.0 += "\n[The diff is cut here. Read the rest in the checkout.]";
        let files = diff.files()?;
        text.section(
            "All its files",
            &bullet_list(files.iter().map(ToString::to_string)),
        );
    }
    Ok(())
}
