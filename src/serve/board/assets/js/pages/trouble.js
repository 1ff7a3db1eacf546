// What is shown when there is no page to show.

import { Refusal } from "../api.js";
import { link } from "../route.js";
import { html } from "../ui/html.js";
import { empty } from "../ui/parts.js";
import { projectList } from "../ui/projects.js";

/**
 * @param {string} heading
 * @param {unknown} content
 */
const splash = (heading, content) =>
  html`<main class="splash">
    <img src="/assets/logo.svg" alt="" />
    <h1>${heading}</h1>
    ${content}
  </main>`;

export const welcomeView = () =>
  splash(
    "No project yet",
    html`<p>The board fills in by itself as soon as an agent starts one.</p>
      <ol>
        <li><span>Set up your agent's host</span><code>agentflow install</code></li>
        <li><span>In your repository, tell the agent</span><code>/agentflow goal add a login page</code></li>
        <li><span>Or first watch a scripted team</span><code>agentflow demo</code></li>
      </ol>`,
  );

/**
 * @param {string} id
 * @param {import("../types.js").Project[]} projects
 */
export const unknownProjectView = (id, projects) =>
  splash(
    "No such project",
    html`<p>This address names the project <code>${id}</code>. These are the ones there are:</p>
      ${projectList(projects)}`,
  );

export const lockedView = () =>
  splash(
    "This tab's token is out of date",
    html`<p>
      Each start of <code>agentflow serve</code> makes a new one. Open the address that it printed. Your drafts are
      kept.
    </p>`,
  );

/** @param {unknown} error */
export const unreachableView = (error) =>
  error instanceof Refusal
    ? splash("The project could not be read", html`<p>${error.message} ${error.hint}</p>`)
    : splash("The server is not answering", html`<p>Check that <code>agentflow serve</code> is still running.</p>`);

/**
 * @param {Refusal} refusal
 * @returns {import("../types.js").Screen}
 */
export function refusedScreen({ code, message, hint }) {
  const missing = code === "not_found";
  const title = missing ? "Not found" : "This page could not be read";
  const advice = missing ? html`<a href=${link("inbox")}>Back to the inbox</a>` : hint;
  return { title, view: () => empty("alert", title, html`${message} ${advice}`) };
}
