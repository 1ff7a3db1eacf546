// The panels that lead a DAG's review: what the branch does, the requirements with their evidence,
// and the flags. Each links to its places in the diff.

import { placeLinks, placesIn } from "../diff/places.js";
import { shortCommit } from "../format.js";
import { commandOutput, panel, plainText } from "../ui/components.js";
import { html, nothing } from "../ui/html.js";
import { icon } from "../ui/icons.js";
import { outcomeIcon } from "../ui/outcome.js";
import { prose } from "../ui/prose.js";

/** @import { Flag, RenderedReview, Requirement, Untested } from "../types.js" */
/** @import { DiffView } from "../diff/view.js" */

/** @type {Record<Untested, string>} */
const UNTESTED_REASONS = {
  no_command: "the reviewer gave no command for it",
  invalid_command: "its command is malformed or too long",
  too_many_commands: "the reviewer gave too many commands",
  no_sandbox: "an agent's commands are not run without a sandbox",
  pending: "its command has not been run yet",
};

/**
 * Says what happened when a requirement's command was run.
 * @param {Requirement} requirement
 * @param {string} base
 */
function resultOf({ status, untested_because, fails_on_base }, base) {
  if (status === "failed") return "Fails on this branch.";
  if (status === "untested")
    return `Not tested: ${UNTESTED_REASONS[untested_because ?? "no_command"]}.`;
  if (fails_on_base === null) return "Passes on this branch.";
  return fails_on_base
    ? `Passes on this branch, and fails on ${base}.`
    : `Passes on this branch, but on ${base} too, so it does not show the change.`;
}

/**
 * @param {Requirement} requirement
 * @param {string} base
 * @param {(text: string) => unknown} linksIn
 */
function requirementRow(requirement, base, linksIn) {
  const { requirement: text, location, command, status, output, base_output } = requirement;
  const printed = (/** @type {string} */ label, /** @type {string} */ content) =>
    content.trim() ? [html`<p class="muted">${label}</p>`, commandOutput(content)] : nothing;
  const evidence = html`<details ?open=${status === "failed"}>
    <summary class="muted">${resultOf(requirement, base)}</summary>
    ${printed("Command", command ?? "")} ${printed("Output on this branch", output)}
    ${printed(`Output on ${base}`, base_output)}
  </details>`;
  return html`<div class="finding">
    ${outcomeIcon(status === "untested" ? "not_run" : status)}
    <div class="grow">
      <b>${plainText(text)}</b>
      ${command ? evidence : html`<p class="muted">${resultOf(requirement, base)}</p>`}
    </div>
    ${linksIn([location, text, command, output].join("\n"))}
  </div>`;
}

/**
 * @param {Flag} flag
 * @param {DiffView | undefined} diffView
 */
function flagRow(flag, diffView) {
  // A flag can be about a file that an earlier commit added and a later one removed.
  const place = diffView?.indexOf(flag.path) === -1 ? undefined : placeLinks([flag], diffView);
  return html`<div class="finding">
    <span class="mark" data-tone="rework">${icon("flag")}</span>
    <span class="grow">${plainText(flag.detail)}</span>
    ${place ?? html`<span class="mono path muted">${flag.path}</span>`}
  </div>`;
}

/**
 * Renders a warning if the branch has moved since the final review.
 * @param {RenderedReview} review
 */
const outdatedNote = ({ verdict, commit }) =>
  verdict && verdict.commit !== commit
    ? html`<div class="padded">
        <p class="caution">This is about an earlier commit, ${shortCommit(verdict.commit)}.</p>
      </div>`
    : nothing;

/**
 * @param {RenderedReview & {flags: Flag[]}} review
 * @param {DiffView | undefined} diffView
 */
export function verificationPanels(review, diffView) {
  const { verdict, summary_html, base_branch, flags } = review;
  const paths = diffView?.paths ?? [];
  const linksIn = (/** @type {string} */ text) => placeLinks(placesIn(text, paths), diffView);
  const requirements = verdict?.requirements ?? [];
  const wholeDiff = paths.slice(0, 1).map((path) => ({ path, label: "The whole diff" }));
  const summary = html`<div class="padded verdict">
    ${prose(summary_html)}
    ${placeLinks([...placesIn(verdict?.summary ?? "", paths), ...wholeDiff], diffView)}
  </div>`;
  const requirementRows = requirements.map((it) => requirementRow(it, base_branch, linksIn));
  const flagRows = flags.map((flag) => flagRow(flag, diffView));
  return [
    summary_html ? panel("Summary", [outdatedNote(review), summary]) : nothing,
    requirements.length
      ? panel("Requirements", [outdatedNote(review), requirementRows], requirements.length)
      : nothing,
    flags.length
      ? panel("Flags", html`<div class="scrollable">${flagRows}</div>`, flags.length)
      : nothing,
  ];
}
