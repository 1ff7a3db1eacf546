//! The `agentflow goal` subcommands, which manage the backlog.

use std::path::PathBuf;
use std::process::ExitCode;

use super::target::CommonFlags;
use crate::cli::runner::read_words;
use crate::cli::terminal::{Table, Text, bold, dim, green, plain, yellow};
use crate::error::Result;
use crate::model::goal::Goal;
use crate::model::text::cli_command;
use crate::ops::Context;
use crate::ops::plan::backlog::{self, OpenGoal};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Add a goal for `agentflow run --backlog`
    #[command(group(clap::ArgGroup::new("words").required(true)))]
    Add {
        /// What you want built, in your own words
        #[arg(group = "words")]
        text: Option<String>,
        /// Read the goal from a file, such as an issue; - means stdin
        #[arg(long, value_name = "FILE", group = "words")]
        file: Option<PathBuf>,
        /// A goal with a higher number runs earlier
        #[arg(long, value_name = "N", default_value = "0")]
        #[arg(allow_negative_numbers = true)]
        priority: i64,
        #[command(flatten)]
        common: CommonFlags,
    },
    /// List the goals that are waiting or being built, in the order in which they run
    List(CommonFlags),
    /// Take a goal off the backlog
    Drop {
        /// The goal's id, such as G-1
        goal: String,
        #[command(flatten)]
        common: CommonFlags,
    },
    /// Answer the question that a goal's planner asked
    Answer {
        /// The goal's id, such as G-1
        goal: String,
        /// Your answer
        answer: String,
        #[command(flatten)]
        common: CommonFlags,
    },
}

pub fn run(cx: &Context, command: Command) -> Result<ExitCode> {
    let line = |verb: &str, goal: &Goal| green(verb) + " " + bold(&goal.id) + ": " + &goal.title;
    let next_step = dim("Run the backlog with ") + bold("agentflow run --backlog");
    match command {
        Command::Add {
            text,
            file,
            priority,
            common,
        } => {
            let namespace = common.project.resolve(cx)?;
            let words = read_words(&namespace, text, file)?;
            let goal = backlog::add(cx, &namespace.id, &words, priority)?;
            common.reply(&goal, [line("Added", &goal), next_step])
        }
        Command::List(common) => {
            let ns = common.project.resolve(cx)?.id;
            let goals = cx.store.read(|db| backlog::open_goals(db, &ns))?;
            common.reply(&goals, list(&goals))
        }
        Command::Drop { goal, common } => {
            let goal = backlog::drop_goal(cx, &common.project.resolve(cx)?.id, &goal)?;
            common.reply(&goal, [line("Dropped", &goal)])
        }
        Command::Answer {
            goal,
            answer,
            common,
        } => {
            let goal = backlog::answer(cx, &common.project.resolve(cx)?.id, &goal, &answer)?;
            common.reply(&goal, [line("Answered", &goal), next_step])
        }
    }?;
    Ok(ExitCode::SUCCESS)
}

fn list(goals: &[OpenGoal]) -> Vec<Text> {
    if goals.is_empty() {
        return vec![
            dim("The backlog is empty. Add to it with ") + bold("agentflow goal add TEXT"),
        ];
    }
    let mut table = Table::new(["GOAL", "PRIORITY", "STATE", "TITLE"]);
    let mut questions = Vec::new();
    for open in goals {
        let goal = &open.goal;
        let state = match &open.dag {
            Some(dag) => plain(format!("on {}", dag.branch)),
            None => plain(<&str>::from(goal.status)),
        };
        table.row([
            bold(&goal.id),
            plain(goal.priority),
            state,
            plain(&goal.title),
        ]);
        if let Some(question) = &open.question {
            questions.extend([
                yellow(format!("\nThe planner of {} asks: ", goal.id)) + question,
                dim("Answer with ") + bold(cli_command("goal answer", &goal.id, "") + " ANSWER"),
            ]);
        }
    }
    table.lines().into_iter().chain(questions).collect()
}
