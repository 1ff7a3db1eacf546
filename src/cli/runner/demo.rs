//! The `agentflow demo` command, which runs scripted agents in a temporary repository and prints
//! each step. The demo's plan and the agents' scripts are in `runner::demo`.

use std::io::Read;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use super::dialogue::Planning;
use super::display::Display;
use super::flags::Source;
use super::messages::summary_lines;
use crate::cli::signal::{INTERRUPTED, interrupt_on_signal};
use crate::cli::terminal::{self, Text, bold, cyan, dim, green, plain, print, print_lines};
use crate::config::demo_env;
use crate::error::{Error, Result};
use crate::ops::Context;
use crate::runner::demo::{self, DemoFolder};
use crate::runner::{self, Ending};
use crate::serve::board;

#[derive(clap::Args)]
pub struct Args {
    /// The port for the web board [default: any free port]
    #[arg(long, value_name = "N", default_value_t = 0, hide_default_value = true)]
    port: u16,
    /// How long each step of an agent takes [default: 1.5 on a terminal, otherwise 0]
    #[arg(long, value_name = "SECONDS", value_parser = parse_pace)]
    pace: Option<Duration>,
    /// Work in this new or empty folder, and keep it
    #[arg(long, value_name = "PATH")]
    dir: Option<PathBuf>,
    /// Keep serving the board until Ctrl-C, even when there is no terminal
    #[arg(long)]
    stay: bool,
}

// The arguments of the hidden `demo-agent` command.
#[derive(clap::Args)]
pub struct AgentArgs {
    #[arg(long, value_parser = parse_pace, default_value = "0")]
    pace: Duration,
    // Runs the demo project's check instead of an agent.
    #[arg(long)]
    check: bool,
}

fn parse_pace(text: &str) -> Result<Duration, &'static str> {
    let seconds = text
        .parse()
        .ok()
        .filter(|seconds| (0.0..=600.0).contains(seconds));
    seconds
        .map(Duration::from_secs_f64)
        .ok_or("give 0 to 600 seconds")
}

/// Runs the demo: plans the goal, runs the tasks, prints the report and merges the DAG.
pub fn run(cx: &Context, args: &Args) -> Result<ExitCode> {
    let on_terminal = terminal::size().is_some();
    let pace = args.pace.unwrap_or(if on_terminal {
        Duration::from_millis(1500)
    } else {
        Duration::ZERO
    });
    let folder = DemoFolder::new(
        args.dir
            .as_ref()
            .map(|dir| cx.settings.current_dir.join(dir)),
    )?;
    // SAFETY: this command has not started any thread yet.
    let cx = &Context::new(unsafe { demo_env::isolate(folder.root()) });
    let interrupt = interrupt_on_signal()?;

    let (options, goal) = folder.create_project(cx, pace)?;
    let board = board::start(cx, args.port)?;
    let address = plain("Board: ") + cyan(board.address_with_token());
    print_lines([
        bold("agentflow demo"),
        plain(
            "The agents are scripted: no model is called. The worktrees, checks and merges are \
             real.",
        ),
        Text::default(),
        plain(format!("Repository: {}", folder.repository().display())),
        address.clone(),
    ])?;

    print_command(&format!("run \"{}\"", goal.request.text))?;
    let planning = Planning {
        cx,
        options: &options,
        interrupt: &interrupt,
        json: false,
        yes: true,
    };
    let planned = match planning.store(Source::of_goal(goal), true)? {
        Ok(planned) => planned,
        Err(status) => return Ok(status),
    };
    let mut display = Display::new(false);
    display.show_plan(&planned);
    let summary = runner::run(cx, &options, &interrupt, &mut |event| display.show(event))?;
    drop(display);
    match summary.result {
        Ending::Done => {
            print_lines(summary_lines(&summary))?;
            std::thread::sleep(pace);
            print_command("dag report")?;
            print(folder.report(cx)?.trim_end())?;
            std::thread::sleep(pace);
            print_command("dag merge")?;
            print_merge_result(&folder.merge(cx)?)?;
        }
        Ending::Interrupted => {
            return print_lines([Text::default(), plain("The demo was interrupted.")])
                .map(|()| INTERRUPTED.into());
        }
        // The scripted agents never need help, so the user must have changed something on the
        // board.
        Ending::NeedsPerson => print_lines(summary_lines(&summary))?,
    }

    if on_terminal || args.stay {
        let cleanup_note = if args.dir.is_some() {
            ""
        } else {
            " and deletes the temporary folder"
        };
        print_lines([
            Text::default(),
            address,
            dim(format!("Ctrl-C ends the demo{cleanup_note}.")),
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

/// Prints the command that a user would type to perform the next step of the demo.
fn print_command(arguments: &str) -> Result<()> {
    print_lines([
        Text::default(),
        dim("$ ") + bold(format!("agentflow {arguments}")),
    ])
}

/// Prints the commit graph and the changed files after the merge.
fn print_merge_result(merged: &demo::Merged) -> Result<()> {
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

/// Runs the hidden `demo-agent` command, which the demo's runner starts in place of a real agent
/// CLI or a real check. An agent reads its briefing from stdin and prints its answer to stdout.
pub fn run_scripted_agent(cx: &Context, args: &AgentArgs) -> Result<ExitCode> {
    let worktree = &cx.settings.current_dir;
    if args.check {
        print(demo::check_imports(worktree)?)?;
        return Ok(ExitCode::SUCCESS);
    }
    let Some((role, task_id)) = demo_env::assigned_role_and_task() else {
        return Err(Error::invalid(
            "This command is only for the demo's own use.",
            "Run `agentflow demo`.",
        ));
    };
    let mut briefing = String::new();
    std::io::stdin()
        .read_to_string(&mut briefing)
        .map_err(|cause| Error::io("read the briefing", &cause))?;
    // The board shows the log's last line as what the agent is doing.
    terminal::eprint(format!(
        "This {role} is scripted. It was given this briefing:\n\n{briefing}\n\n\
         Following the demo's script"
    ));
    print(demo::play(role, &task_id, &briefing, worktree, args.pace)?)?;
    Ok(ExitCode::SUCCESS)
}
