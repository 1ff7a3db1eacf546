//! The `agentflow workflow approve` and `agentflow workflow deny` commands, with which a person
//! decides a step that is waiting for them.

use std::io::IsTerminal;
use std::process::ExitCode;

use super::flags::RunTarget;
use super::render;
use crate::cli::terminal::{confirm, plain, print, print_lines};
use crate::error::Result;
use crate::ops::Context;
use crate::ops::workflow::{self, DecideArgs, RunArgs};

#[derive(clap::Args)]
pub struct DecisionArgs {
    #[command(flatten)]
    run: RunTarget,
    /// The step's node id in the workflow
    node: String,
    /// The role that the approval requires; it is recorded, but your identity is not verified
    #[arg(long)]
    role: Option<String>,
    /// A comment to store with the decision; the task's next agent receives it
    #[arg(long, short = 'm', value_name = "TEXT", allow_hyphen_values = true)]
    comment: Option<String>,
    /// Decide only if the step still has this fingerprint, which `show --json` prints
    #[arg(long, value_name = "HASH")]
    fingerprint: Option<String>,
    /// Do not ask for confirmation on a terminal
    #[arg(long, short)]
    yes: bool,
}

/// Approves or denies a step, and advances the workflow run. This is refused in an agent's shell.
///
/// Before an approval (except with `--json`), this prints what would be approved and passes on its
/// fingerprint. The approval is then refused if anything changed after it was shown.
pub fn decide(cx: &Context, decision: DecisionArgs, approve: bool) -> Result<ExitCode> {
    let DecisionArgs {
        run,
        node,
        role,
        comment,
        mut fingerprint,
        yes,
    } = decision;
    let verb = if approve { "approve" } else { "deny" };
    cx.settings
        .require_person(&format!("agentflow workflow {verb} {} {node}", run.run))?;
    let args = run.resolve(cx)?;
    if approve && !run.flags.json {
        let should_confirm =
            !yes && std::io::stdin().is_terminal() && std::io::stdout().is_terminal();
        let evidence = workflow::evidence(cx, args.clone())?;
        let role_matches = |required: &Option<String>| required.is_none() || *required == role;
        let question = evidence
            .questions
            .iter()
            .find(|question| question.node_id == node && role_matches(&question.required_role));
        match question {
            Some(question) => {
                print_lines(
                    [
                        render::evidence_lines(&evidence),
                        render::consequences(question),
                        vec![plain("")],
                    ]
                    .concat(),
                )?;
                if should_confirm && !confirm(format_args!("Approve {node}?"))? {
                    print("Nothing was decided.")?;
                    return Ok(ExitCode::FAILURE);
                }
                fingerprint.get_or_insert_with(|| question.fingerprint.clone());
            }
            // The step is not waiting, so nothing was shown. An empty fingerprint matches nothing,
            // which refuses the approval if the step starts waiting during this command.
            None if should_confirm => fingerprint = fingerprint.or(Some(String::new())),
            None => {}
        }
    }
    let RunArgs {
        namespace_id,
        run_id,
    } = args;
    let args = DecideArgs {
        namespace_id,
        run_id,
        node_id: node,
        approve,
        role,
        comment,
        fingerprint,
    };
    run.flags
        .advance_and_report(cx, |cx| workflow::decide(cx, args))
}
