//! `agentflow install` and `agentflow uninstall`.

use std::path::Path;
use std::process::ExitCode;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};

use crate::cli::terminal::{
    Text, bold, dim, eprint, green, plain, print, print_lines, red, yellow,
};
use crate::config::host::HostEnv;
use crate::error::{Code, Error, Result};
use crate::install::{self, Action, HOSTS, Host, InstallReport, Machine, Options, ReportLine};
use crate::ops::Context;

#[derive(clap::Args)]
pub struct Choice {
    /// [default: every host found]
    #[arg(value_parser = host_parser())]
    host: Option<&'static Host>,
    /// For all of this user's projects, or only for the repository you are in
    #[arg(long, default_value = "user")]
    scope: Scope,
    /// Say what would change, and change nothing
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
    choice: Choice,
    /// Overwrite skill, subagent and preset files that are edited or not ours
    #[arg(long)]
    replace_skill: bool,
    /// Replace a server named agentflow that starts another program
    #[arg(long)]
    replace_mcp: bool,
}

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

impl Choice {
    fn options(&self) -> Options {
        Options {
            for_project: self.scope == Scope::Project,
            dry_run: self.dry_run,
            ..Options::default()
        }
    }
}

pub fn install(cx: &Context, args: &InstallArgs) -> Result<ExitCode> {
    let (env, choice) = (HostEnv::read()?, &args.choice);
    let options = Options {
        replace_skill: args.replace_skill,
        replace_mcp: args.replace_mcp,
        ..choice.options()
    };
    let fits = |host: &&Host| {
        (host.has_project_scope || choice.scope == Scope::User) && host.is_present(&env)
    };
    let hosts = choice
        .host
        .map_or_else(|| HOSTS.iter().filter(fits).collect(), |host| vec![host]);
    if hosts.is_empty() {
        let hint = "Install one first, or name it, as in `agentflow install claude`.";
        let known = HOSTS.each_ref().map(|host| host.title).join(", ");
        return Err(Error::new(
            Code::NotFound,
            format!("Found none of these hosts: {known}."),
            hint,
        ));
    }
    let site = Machine::new(cx, &env, options)?;
    let setup = install::prepare(cx, &site)?;
    let outcome = for_each(&hosts, choice, &env, |host| install::install(&setup, host))?;

    print(plain("Database: ") + plain(setup.database.display()))?;
    if cx.settings.database.as_ref() != Some(&setup.database) {
        cx.warn("A host already used that database. Set AGENTFLOW_DB_PATH to it, so that your terminal does too.");
    }
    for (stray, database) in
        install::strays(&setup).filter(|(stray, _)| hosts.iter().all(|it| it.name != stray.name))
    {
        let (Host { title, name, .. }, database) = (stray, database.display());
        cx.warn(format!("{title} uses another database, {database}. `agentflow install {name}` moves it to this one."));
    }
    if outcome.changed && choice.scope == Scope::Project {
        print("These files hold paths of this machine, so keep them out of git.")?;
    }
    outcome.close(
        choice,
        "Restart the host, then say `/agentflow goal …` (in Codex, `$agentflow goal …`), or name the skill.",
    )
}

pub fn uninstall(cx: &Context, choice: &Choice) -> Result<ExitCode> {
    let env = HostEnv::read()?;
    let site = Machine::new(cx, &env, choice.options())?;
    let mut hosts = install::installed(&site)?;
    hosts.retain(|host| choice.host.is_none_or(|chosen| chosen.name == host.name));
    if hosts.is_empty() {
        print(
            "`agentflow install` has set up nothing in this scope, so there is nothing to remove.",
        )?;
    }
    for_each(&hosts, choice, &env, |host| install::uninstall(&site, host))?
        .close(choice, "The database and worktrees were kept.")
}

#[derive(Default)]
struct Outcome {
    changed: bool,
    failed: bool,
}

impl Outcome {
    fn close(self, choice: &Choice, after_a_change: &str) -> Result<ExitCode> {
        if choice.dry_run {
            print("This was a dry run: nothing was changed.")?;
        } else if self.changed {
            print(after_a_change)?;
        }
        Ok(if self.failed {
            ExitCode::FAILURE
        } else {
            ExitCode::SUCCESS
        })
    }
}

/// A host that fails does not hold up the others.
fn for_each(
    hosts: &[&Host],
    choice: &Choice,
    env: &HostEnv,
    act: impl Fn(&Host) -> Result<InstallReport>,
) -> Result<Outcome> {
    let mut outcome = Outcome::default();
    for &host in hosts {
        match act(host) {
            Ok(report) => {
                let unchanged = report.changes.is_empty();
                outcome.changed |= !unchanged;
                print(bold(host.title) + if unchanged { ": nothing to change" } else { "" })?;
                print_lines(
                    report
                        .changes
                        .iter()
                        .flat_map(|change| describe(change, choice.dry_run, &env.home)),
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
                eprint(bold(host.title) + ": " + red(error.message));
                eprint(format!("  hint: {}", error.hint));
            }
        }
    }
    Ok(outcome)
}

fn describe(change: &ReportLine, dry_run: bool, home: &Path) -> Vec<Text> {
    let short = |path: &Path| {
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
        .map(|backup| dim(format!("    backup: {}", short(backup).display())));
    [verb + plain(short(&change.path).display()) + dim(detail)]
        .into_iter()
        .chain(backup)
        .collect()
}
