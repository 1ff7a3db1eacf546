//! `--help`: the commands in groups, the everyday ones first, and examples for each.

use std::fmt::Write;

use anstyle::Style;
use clap::Command;

const NAME_COLUMNS: usize = 12;

/// The commands of the first group are listed with their first example.
const GROUPS: [(&str, &[&str]); 6] = [
    (
        "Every day",
        &["init", "run", "plan", "status", "show", "task", "dag"],
    ),
    ("Watching", &["log", "serve", "demo"]),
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

/// Each is shown in the help of the command that it begins with, and of that command's subcommand.
const EXAMPLES: &[&str] = &[
    "init",
    "init --yes --runtime codex",
    "run \"add rate limiting to the API\"",
    "run --goal-file spec.md --jobs 4 --max-cost 20",
    "run --plan plan.md",
    "run",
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

pub fn arrange(command: Command) -> Command {
    let heading = *command.get_styles().get_header();
    let template = format!(
        "{{about-with-newline}}\n{{usage-heading}} {{usage}}\n{}\n{heading}Options:{heading:#}\n{{options}}\n\n\
         `agentflow COMMAND --help` has a command's flags and examples.",
        listing(&command)
    );
    command
        .help_template(template)
        .mut_subcommands(|command| with_examples(command, "", heading))
}

fn listing(root: &Command) -> String {
    let (heading, literal, dim) = (
        root.get_styles().get_header(),
        root.get_styles().get_literal(),
        Style::new().dimmed(),
    );
    let mut text = String::new();
    for (at, (group, names)) in GROUPS.iter().enumerate() {
        let _ = writeln!(text, "\n{heading}{group}:{heading:#}");
        for command in names.iter().filter_map(|name| root.find_subcommand(name)) {
            let (name, about) = (
                command.get_name(),
                command.get_about().cloned().unwrap_or_default(),
            );
            let _ = writeln!(text, "  {literal}{name:NAME_COLUMNS$}{literal:#}  {about}");
            if let Some(example) = examples_of(name).next().filter(|_| at == 0) {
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

fn with_examples(command: Command, parent: &str, heading: Style) -> Command {
    let path = format!("{parent}{}", command.get_name());
    let lines: String = examples_of(&path)
        .map(|example| format!("\n  agentflow {example}"))
        .collect();
    if lines.is_empty() {
        return command;
    }
    let earlier = command
        .get_after_help()
        .map(|text| format!("{text}\n\n"))
        .unwrap_or_default();
    let command = command.after_help(format!("{earlier}{heading}Examples:{heading:#}{lines}"));
    command.mut_subcommands(|inner| with_examples(inner, &format!("{path} "), heading))
}

fn examples_of(path: &str) -> impl Iterator<Item = &'static str> {
    let begins_with_path = move |rest: &str| rest.is_empty() || rest.starts_with(' ');
    EXAMPLES
        .iter()
        .copied()
        .filter(move |example| example.strip_prefix(path).is_some_and(begins_with_path))
}
