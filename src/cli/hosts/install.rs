//! The `agentflow install` and `agentflow uninstall` commands. The `install` module edits the
//! hosts' files; this module chooses the hosts and prints what changed.

use std::path::Path;
use std::process::ExitCode;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};

use crate::cli::terminal::{
    Text, bold, dim, eprint, green, plain, print, print_lines, red, yellow,
};
use crate::config::host::HostEnv;
use crate::error::{Audience, Code, Error, Result};
use crate::install::{self, Action, HOSTS, Host, InstallReport, Invocation, Options, ReportLine};
use crate::ops::Context;

// The arguments that `install` and `uninstall` share.
#[derive(clap::Args)]
pub struct HostSelection {
    /// The host to change [default: every host that is found]
    #[arg(value_parser = host_parser())]
    host: Option<&'static Host>,
    /// Apply to all of this user's projects, or only to the repository you are in
    #[arg(long, default_value = "user")]
    scope: Scope,
    /// Show what would change, without changing anything
    #[arg(long)]
    dry_run: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Scope {
    User,
    Project,
}

#[derive(clap::Args)]
pub struct InstallArgs {
    #[command(flatten)]
    selection: HostSelection,
    /// Overwrite skill, subagent and preset files that were edited, or that agentflow did not write
    #[arg(long)]
    replace_skill: bool,
    /// Replace an existing MCP server named agentflow that starts a different program
    #[arg(long)]
    replace_mcp: bool,
}

/// Returns a clap parser that turns a host's name into its entry in `HOSTS`.
fn host_parser() -> impl TypedValueParser<Value = &'static Host> {
    PossibleValuesParser::new(HOSTS.iter().map(|host| PossibleValue::new(host.name))).try_map(
        |name| {
            HOSTS
                .iter()
                .find(|host| host.name == name)
                .ok_or("no such host")
        },
    )
}

impl HostSelection {
    fn options(&self) -> Options {
        Options {
            for_project: self.scope == Scope::Project,
            dry_run: self.dry_run,
            ..Options::default()
        }
    }
}

/// Installs agentflow into the named host, or into every host that is present and supports the
/// scope.
pub fn install(cx: &Context, args: &InstallArgs) -> Result<ExitCode> {
    let env = HostEnv::read()?;
    let selection = &args.selection;
    let options = Options {
        replace_skill: args.replace_skill,
        replace_mcp: args.replace_mcp,
        ..selection.options()
    };
    let is_candidate = |host: &&Host| {
        (host.has_project_scope || selection.scope == Scope::User) && host.is_present(&env)
    };
    let hosts = selection.host.map_or_else(
        || HOSTS.iter().filter(is_candidate).collect(),
        |host| vec![host],
    );
    if hosts.is_empty() {
        let hint = "Install one of them first, or name the host, as in `agentflow install claude`.";
        let known = HOSTS.each_ref().map(|host| host.title).join(", ");
        return Err(Error::new(
            Code::NotFound,
            format!("None of the supported hosts was found: {known}."),
            hint,
        ));
    }
    let machine = Invocation::new(cx, &env, options)?;
    let setup = install::prepare(cx, &machine)?;
    let outcome = apply_to_hosts(&hosts, selection, &env, |host| {
        install::install(&setup, host)
    })?;

    print(plain("Database: ") + plain(setup.database.display()))?;
    if cx.settings.database.as_ref() != Some(&setup.database) {
        cx.warn(
            "A host was already using that database. Set AGENTFLOW_DB_PATH to its path, so that \
             your terminal uses it too.",
        );
    }
    for (other_host, database) in install::hosts_with_other_database(&setup)
        .filter(|(other_host, _)| hosts.iter().all(|host| host.name != other_host.name))
    {
        let Host { title, name, .. } = other_host;
        let database = database.display();
        cx.warn(format!(
            "{title} uses another database, {database}. Run `agentflow install {name}` to switch \
             it to this one."
        ));
    }
    if outcome.changed && selection.scope == Scope::Project {
        print(
            "These files contain paths that are specific to this machine, so keep them out of git.",
        )?;
    }
    outcome.finish(
        selection,
        "Restart the host, then type `/agentflow goal …` (in Codex, `$agentflow goal …`), or ask \
         for the agentflow skill by name.",
    )
}

/// Undoes the installation in the named host, or in every host that has one.
pub fn uninstall(cx: &Context, selection: &HostSelection) -> Result<ExitCode> {
    let env = HostEnv::read()?;
    let machine = Invocation::new(cx, &env, selection.options())?;
    let mut hosts = install::installed_hosts(&machine)?;
    hosts.retain(|host| selection.host.is_none_or(|chosen| chosen.name == host.name));
    if hosts.is_empty() {
        print(
            "`agentflow install` has set up nothing in this scope, so there is nothing to remove.",
        )?;
    }
    apply_to_hosts(&hosts, selection, &env, |host| {
        install::uninstall(&machine, host)
    })?
    .finish(selection, "The database and worktrees were kept.")
}

/// The combined result for all hosts.
#[derive(Default)]
struct Outcome {
    /// Whether any host's files changed, or would change in a dry run.
    changed: bool,
    /// Whether any host failed.
    failed: bool,
}

impl Outcome {
    /// Prints the final line and returns the exit code, which is 1 if any host failed.
    fn finish(self, selection: &HostSelection, message_if_changed: &str) -> Result<ExitCode> {
        if selection.dry_run {
            print("This was a dry run: nothing was changed.")?;
        } else if self.changed {
            print(message_if_changed)?;
        }
        Ok(if self.failed {
            ExitCode::FAILURE
        } else {
            ExitCode::SUCCESS
        })
    }
}

/// Runs `apply` for each host and prints its changes. If one host fails, the error is printed and
/// the remaining hosts are still processed.
fn apply_to_hosts(
    hosts: &[&Host],
    selection: &HostSelection,
    env: &HostEnv,
    apply: impl Fn(&Host) -> Result<InstallReport>,
) -> Result<Outcome> {
    let mut outcome = Outcome::default();
    for &host in hosts {
        match apply(host) {
            Ok(report) => {
                let unchanged = report.changes.is_empty();
                outcome.changed |= !unchanged;
                print(bold(host.title) + if unchanged { ": nothing to change" } else { "" })?;
                print_lines(
                    report
                        .changes
                        .iter()
                        .flat_map(|change| describe_change(change, selection.dry_run, &env.home)),
                )?;
                print_lines(
                    report
                        .notes
                        .iter()
                        .map(|note| yellow("  note: ") + note.as_str()),
                )?;
            }
            Err(error) => {
                outcome.failed = true;
                eprint(bold(host.title) + ": " + red(error.to_string()));
                eprint(format!("  hint: {}", error.hint_for(Audience::Person)));
            }
        }
    }
    Ok(outcome)
}

/// Formats one changed path, followed by the path of its backup if one was made.
fn describe_change(change: &ReportLine, dry_run: bool, home: &Path) -> Vec<Text> {
    let abbreviate_home = |path: &Path| {
        path.strip_prefix(home)
            .map_or(path.to_owned(), |rest| Path::new("~").join(rest))
    };
    let verb = if dry_run {
        format!("  would {} ", change.action)
    } else {
        format!("  {}d ", change.action)
    };
    let verb = if change.action == Action::Remove {
        red(verb)
    } else {
        green(verb)
    };
    let detail = match (change.files, change.keys.as_slice()) {
        (1, []) => String::new(),
        (1, keys) => format!(" ({})", keys.join(", ")),
        (files, _) => format!(" ({files} files)"),
    };
    let backup = change
        .backup
        .iter()
        .filter(|_| !dry_run)
        .map(|backup| dim(format!("    backup: {}", abbreviate_home(backup).display())));
    [verb + plain(abbreviate_home(&change.path).display()) + dim(detail)]
        .into_iter()
        .chain(backup)
        .collect()
}
