//! What a planner is told, and what is made of its last words.

use super::agent::Answer;
use super::instructions;
use super::runtime::Runtime;
use crate::error::{Audience, Result};
use crate::model::plan::{Plan, Request, extract_plan};
use crate::model::text::{clip, fenced};
use crate::model::workflow::secrets::redact;
use crate::model::{BranchName, Namespace, Worker};
use crate::ops::Context;
use crate::ops::task::Briefing;
use crate::store::Db;

const DOC_BYTES: usize = 12_000;
const ALL_DOCS_BYTES: usize = 60_000;
const SCOPE_BYTES: usize = 300;
const QUESTION_BYTES: usize = 4_000;
/// Of longer output only the end is kept, which could pass for a whole plan.
const REPLY_BYTES: usize = 1_000_000;

pub struct Commission<'a> {
    pub namespace: &'a Namespace,
    pub base: &'a BranchName,
    pub request: &'a Request,
    /// The file that holds the user's words, relative to the repository, if it lies there.
    pub document: Option<&'a str>,
    pub last_try: Option<&'a Flop>,
}

/// A try that gave no plan which could be stored.
pub struct Flop {
    pub why: String,
    /// Empty if there was none.
    pub plan: String,
}

pub enum Reply {
    Plan(String),
    Question(String),
    Faulty(Flop),
}

pub fn briefing(cx: &Context, commission: &Commission, runtime: &Runtime) -> Result<String> {
    let Commission {
        namespace,
        base,
        request,
        document,
        last_try,
    } = commission;
    let mut text = Briefing(format!(
        "You are the planner. Turn the user's goal into a plan of tasks for coding agents, each of which works alone \
         and is reviewed. You are in a checkout of {base}: read what you need, change no files, and build nothing."
    ));
    let source = document
        .map(|path| format!("They are from the file {path}.\n"))
        .unwrap_or_default();
    text.section(
        "The goal, in the user's words",
        &(source + &fenced(&request.text)),
    );
    text.quote("What the user has answered you", &request.answers);
    cx.store.read(|db| {
        text.section("The project's docs", &docs(db, namespace)?);
        text.list(
            "Workers, one of which a task may name with `Worker: ID`",
            workers(db, namespace)?,
        );
        Ok(())
    })?;
    text.list(
        "Read first",
        namespace
            .shape_file()
            .filter(|path| path.is_file())
            .map(|it| it.display().to_string()),
    );
    text.list(
        "The checks that every task must pass",
        runtime.check_lines().iter().map(|line| format!("`{line}`")),
    );
    text.0
        .extend(["\n\n", include_str!("planner.md").trim_end()]);
    if let Some(Flop { why, plan }) = last_try {
        text.section("Why the last try failed", why);
        text.quote("The plan of that try, to mend and give again whole", plan);
    }
    Ok(text.0 + &instructions::for_planner(runtime))
}

fn docs(db: &Db, namespace: &Namespace) -> Result<String> {
    let (mut text, mut unshown) = (String::new(), db.doc_count(&namespace.id)?);
    db.each_doc(&namespace.id, 0, |doc| {
        text += &format!(
            "{}\n",
            fenced(&clip(
                &format!("# {}\n\n{}", doc.title, doc.content),
                DOC_BYTES
            ))
        );
        unshown -= 1;
        Ok(text.len() < ALL_DOCS_BYTES)
    })?;
    if unshown > 0 {
        text += &format!("[{unshown} more are left out.]");
    }
    Ok(text.trim_end().to_owned())
}

/// None, if there is no choice to make.
fn workers(db: &Db, namespace: &Namespace) -> Result<Vec<String>> {
    let mut workers = db.workers(&namespace.id)?;
    if workers.len() < 2 {
        return Ok(Vec::new());
    }
    workers.retain(|worker| !worker.profile.kind.eq_ignore_ascii_case("reviewer"));
    let line = |worker: &Worker| {
        let about = format!("{} {}", worker.profile.name, worker.profile.scope);
        format!("{}: {}", worker.id, clip(about.trim(), SCOPE_BYTES))
    };
    Ok(workers.iter().map(line).collect())
}

impl Reply {
    pub fn of(
        Answer {
            last_words,
            closing,
            ..
        }: &Answer,
    ) -> Self {
        if last_words.len() > REPLY_BYTES {
            let why = "The answer was longer than 1 MB. Write a shorter plan.".to_owned();
            return Self::Faulty(Flop {
                why,
                plan: String::new(),
            });
        }
        // A plan may end with an example in JSON that has one of our keys.
        let whole = closing.may_be_example.then(|| extract_plan(last_words));
        if let Some(plan) = whole.filter(|plan| Plan::parse(plan).is_ok()) {
            return Self::Plan(plan);
        } else if let Some(question) = &closing.question {
            return Self::Question(clip(&redact(question), QUESTION_BYTES).into_owned());
        }
        let plan = extract_plan(&closing.prose);
        match Plan::parse(&plan) {
            Ok(_) => Self::Plan(plan),
            Err(fault) => Self::Faulty(Flop {
                why: fault.explain_to(Audience::Agent),
                plan,
            }),
        }
    }
}
