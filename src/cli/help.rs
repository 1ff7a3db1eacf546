//! The layout of `--help`. The top-level help lists the commands in groups, with the everyday ones
//! first, and the help of each command ends with examples.

use std::fmt::Write;

use anstyle::Style;
use clap::Command;

/// The width of the column of command names.
const NAME_COLUMNS: usize = 12;

/// The headings of the top-level help, each with its commands. Each command in the first group is
/// listed with its first example.
const GROUPS: [(&str, &[&str]); 6] = [
    (
        "Everyday commands",
        &[
            "init", "run", "amend", "pr", "plan", "status", "show", "task", "dag", "goal",
        ],
    ),
    ("Watching the work", &["log", "serve", "demo"]),
    (
        "Checks and approvals",
        &["check", "trust", "workflow", "stop"],
    ),
    (
        "Setting up hosts and shells",
        &["install", "uninstall", "doctor", "completions", "hook"],
    ),
    (
        "Your data",
        &["backup", "export", "import", "gc", "relocate"],
    ),
    (
        "For programs",
        &["stdio", "call", "file", "version", "version-json"],
    ),
];

/// Example command lines, without the leading `agentflow`. An example such as `task add …` is shown
/// in the help of both `task` and `task add`.
const EXAMPLES: &[&str] = &[
    "init",
    "init --yes --runtime codex",
    "init --refresh",
    "run \"add rate limiting to the API\"",
    "run --quick \"fix the typo in the usage text\"",
    "run --goal-file spec.md --jobs 4 --max-cost 20",
    "run --plan plan.md",
    "run --backlog --pr --max-cost 50",
    "run",
    "pr --watch",
    "pr rate-limiting --draft",
    "amend \"limit by API key, not by IP\"",
    "amend --quick --file ci.log",
    "plan \"add rate limiting to the API\" --output plan.md",
    "plan --plan plan.md",
    "status --watch",
    "show rate-limiting-store",
    "task add \"Document the limits\" --after rate-limiting-store",
    "task edit rate-limiting-store --done-when \"counts survive a restart\"",
    "task pass rate-limiting-store",
    "task rework rate-limiting-store -m \"The window never resets\"",
    "task cancel rate-limiting-store",
    "task retry rate-limiting-store",
    "task answer rate-limiting-store \"Per API key\"",
    "task revert rate-limiting-store",
    "task logs rate-limiting-store -f",
    "dag merge --squash",
    "dag diff --stat",
    "dag report",
    "dag sync",
    "dag close rate-limiting",
    "goal add \"export the orders as CSV\"",
    "goal add --file issue.md --priority 10",
    "goal list",
    "goal drop G-2",
    "goal answer G-1 \"Only paid orders\"",
    "log --follow",
    "serve --port 9700",
    "demo",
    "check",
    "check feat/rate-limiting",
    "trust",
    "workflow list",
    "workflow approve run-3f2a sign-off --role owner",
    "stop",
    "stop --release",
    "install claude --dry-run",
    "uninstall",
    "doctor",
    "completions zsh",
    "hook on",
    "backup agentflow-backup.db",
    "export shop.jsonl",
    "import shop.jsonl --as shop-copy",
    "gc --dry-run",
    "relocate",
    "stdio --role worker",
    "call task_get '{\"task_id\": \"rate-limiting-store\"}'",
    "file requests.jsonl",
    "version",
    "version-json",
];

/// Gives the root command its grouped command list, and adds examples to every subcommand.
pub fn customize(command: Command) -> Command {
    let heading = *command.get_styles().get_header();
    let template = format!(
        "{{about-with-newline}}\n{{usage-heading}} {{usage}}\n{}\n\
         {heading}Options:{heading:#}\n{{options}}\n\n\
         `agentflow COMMAND --help` shows a command's flags and examples.",
        command_list(&command)
    );
    command
        .help_template(template)
        .mut_subcommands(|command| with_examples(command, "", heading))
}

/// Renders the grouped command list of the top-level help.
fn command_list(root: &Command) -> String {
    let heading = root.get_styles().get_header();
    let literal = root.get_styles().get_literal();
    let dim = Style::new().dimmed();
    let mut text = String::new();
    for (group_index, (group, names)) in GROUPS.iter().enumerate() {
        let _ = writeln!(text, "\n{heading}{group}:{heading:#}");
        for command in names.iter().filter_map(|name| root.find_subcommand(name)) {
            let name = command.get_name();
            let about = command.get_about().cloned().unwrap_or_default();
            let _ = writeln!(text, "  {literal}{name:NAME_COLUMNS$}{literal:#}  {about}");
            if let Some(example) = examples_of(name).next().filter(|_| group_index == 0) {
                let _ = writeln!(
                    text,
                    "  {:NAME_COLUMNS$}    {dim}agentflow {example}{dim:#}",
                    ""
                );
            }
        }
    }
    text
}

/// Appends examples to the help of `command` and of its subcommands. `parent` is the name of the
/// parent command followed by a space, or empty for a top-level command.
fn with_examples(command: Command, parent: &str, heading: Style) -> Command {
    let path = format!("{parent}{}", command.get_name());
    let lines: String = examples_of(&path)
        .map(|example| format!("\n  agentflow {example}"))
        .collect();
    if lines.is_empty() {
        return command;
    }
    let existing_help = command
        .get_after_help()
        .map(|text| format!("{text}\n\n"))
        .unwrap_or_default();
    let command = command.after_help(format!(
        "{existing_help}{heading}Examples:{heading:#}{lines}"
    ));
    command.mut_subcommands(|subcommand| with_examples(subcommand, &format!("{path} "), heading))
}

/// Returns the examples for a command path such as `task` or `task add`.
fn examples_of(path: &str) -> impl Iterator<Item = &'static str> {
    let ends_at_word_boundary = move |rest: &str| rest.is_empty() || rest.starts_with(' ');
    EXAMPLES.iter().copied().filter(move |example| {
        example
            .strip_prefix(path)
            .is_some_and(ends_at_word_boundary)
    })
}
