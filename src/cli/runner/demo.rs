//! `agentflow demo`: the telling of it. `runner::demo` has the plan and the scripted agents.

use std::io::Read;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use super::display::Display;
use super::planning::Planning;
use super::source::Source;
use super::words::closing_words;
use crate::cli::signal::{INTERRUPTED, interrupt_on_signal};
use crate::cli::terminal::{self, Text, bold, cyan, dim, green, plain, print, print_lines};
use crate::config::scratch;
use crate::error::{Error, Result};
use crate::ops::Context;
use crate::runner::demo::{self, DemoFolder};
use crate::runner::{self, Ending};
use crate::serve::board;

#[derive(clap::Args)]
pub struct Args {
    /// The board's port [default: any free one]
    #[arg(long, value_name = "N", default_value_t = 0, hide_default_value = true)]
    port: u16,
    /// How long one step of an agent takes [default: 1.5 on a terminal, else 0]
    #[arg(long, value_name = "SECONDS", value_parser = pace)]
    pace: Option<Duration>,
    /// Work in this new or empty folder, and keep it
    #[arg(long, value_name = "PATH")]
    dir: Option<PathBuf>,
    /// Keep the board up until Ctrl-C, also without a terminal
    #[arg(long)]
    stay: bool,
}

#[derive(clap::Args)]
pub struct AgentArgs {
    #[arg(long, value_parser = pace, default_value = "0")]
    pace: Duration,
    #[arg(long)]
    check: bool,
}

fn pace(text: &str) -> Result<Duration, &'static str> {
    let seconds = text
        .parse()
        .ok()
        .filter(|seconds| (0.0..=600.0).contains(seconds));
    seconds
        .map(Duration::from_secs_f64)
        .ok_or("give 0 to 600 seconds")
}

pub fn run(cx: &Context, args: &Args) -> Result<ExitCode> {
    let on_terminal = terminal::size().is_some();
    let pace = args.pace.unwrap_or(if on_terminal {
        Duration::from_millis(1500)
    } else {
        Duration::ZERO
    });
    let stage = DemoFolder::new(
        args.dir
            .as_ref()
            .map(|dir| cx.settings.current_dir.join(dir)),
    )?;
    // SAFETY: this command has started no thread yet.
    let cx = &Context::new(unsafe { scratch::move_into(stage.root()) });
    let interrupt = interrupt_on_signal()?;

    let (options, goal) = stage.set(cx, pace)?;
    let board = board::start(cx, args.port)?;
    let address = plain("Board: ") + cyan(board.address_with_token());
    print_lines([
        bold("agentflow demo"),
        plain(
            "The agents are scripted: no model is called. The worktrees, checks and merges are real.",
        ),
        Text::default(),
        plain(format!("Repository: {}", stage.repository().display())),
        address.clone(),
    ])?;

    print_command(&format!("run \"{}\"", goal.request.words))?;
    let planning = Planning {
        cx,
        options: &options,
        interrupt: &interrupt,
        json: false,
        yes: true,
    };
    let planned = match planning.store(Source::Goal(goal))? {
        Ok(planned) => planned,
        Err(status) => return Ok(status),
    };
    let mut display = Display::new(false);
    display.show_plan(&planned);
    let summary = runner::run(cx, &options, &interrupt, &mut |event| display.show(event))?;
    drop(display);
    match summary.result {
        Ending::Done => {
            print_lines(closing_words(&summary))?;
            std::thread::sleep(pace);
            print_command("dag report")?;
            print(stage.report(cx)?.trim_end())?;
            std::thread::sleep(pace);
            print_command("dag merge")?;
            print_result(&stage.merge(cx)?)?;
        }
        Ending::Interrupted => {
            return print_lines([Text::default(), plain("The demo was interrupted.")])
                .map(|()| INTERRUPTED.into());
        }
        // Someone stepped in on the board.
        Ending::NeedsPerson => print_lines(closing_words(&summary))?,
    }

    if on_terminal || args.stay {
        let then = if args.dir.is_some() {
            ""
        } else {
            " and deletes the scratch folder"
        };
        print_lines([
            Text::default(),
            address,
            dim(format!("Ctrl-C ends the demo{then}.")),
        ])?;
        while !interrupt.is_raised() {
            std::thread::sleep(Duration::from_millis(100));
        }
    }
    print_lines([
        Text::default(),
        plain("To do this with your own agents, run ")
            + bold("agentflow init")
            + " in your repository.",
    ])?;
    Ok(if summary.result == Ending::Done {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

/// The command that a person would type for what comes next.
fn print_command(words: &str) -> Result<()> {
    print_lines([
        Text::default(),
        dim("$ ") + bold(format!("agentflow {words}")),
    ])
}

fn print_result(merged: &demo::Merged) -> Result<()> {
    print_lines([green("Merged into main."), Text::default()])?;
    print_lines(
        merged
            .graph
            .lines()
            .map(|line| plain(format!("  {}", line.trim_end()))),
    )?;
    let mut files = terminal::Table::default().indented(2);
    for file in &merged.files {
        files.row([
            plain(&file.path),
            green(format!("+{}", file.added)),
            terminal::red(format!("-{}", file.removed)),
        ]);
    }
    print("")?;
    print_lines(files.lines())
}

pub fn play_agent(cx: &Context, args: &AgentArgs) -> Result<ExitCode> {
    let worktree = &cx.settings.current_dir;
    if args.check {
        print(demo::check_imports(worktree)?)?;
        return Ok(ExitCode::SUCCESS);
    }
    let Some((role, task_id)) = scratch::assignment() else {
        return Err(Error::invalid(
            "Only the demo starts this command.",
            "Run `agentflow demo`.",
        ));
    };
    let mut briefing = String::new();
    std::io::stdin()
        .read_to_string(&mut briefing)
        .map_err(|cause| Error::io("read the briefing", &cause))?;
    terminal::eprint(format!(
        "This {role} is scripted. It was given this briefing:\n\n{briefing}"
    ));
    print(demo::play(role, &task_id, &briefing, worktree, args.pace)?)?;
    Ok(ExitCode::SUCCESS)
}
