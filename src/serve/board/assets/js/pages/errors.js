// The screens that replace a page when it cannot be shown: there is no project yet, the project is
// unknown, the token has expired, or a request failed.

import { ApiError } from "../api.js";
import { link } from "../route.js";
import { emptyState } from "../ui/components.js";
import { html } from "../ui/html.js";
import { projectList } from "../ui/projects.js";

/** @import { Project } from "../types.js" */
/** @import { Screen } from "../ui-types.js" */

/**
 * Renders a full-window message under the logo.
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
    html`<p>This page updates automatically as soon as there is one.</p>
      <ol>
        <li><span>In your repository, run</span><code>agentflow init</code></li>
        <li><span>Or watch a demo with scripted agents first</span><code>agentflow demo</code></li>
      </ol>`,
  );

/**
 * @param {string} id
 * @param {Project[]} projects
 */
export const unknownProjectView = (id, projects) =>
  splash(
    "No such project",
    html`<p>
        The project <code>${id}</code> in this URL does not exist. Choose one of these projects:
      </p>
      ${projectList(projects)}`,
  );

export const expiredTokenView = () =>
  splash(
    "This tab's token is out of date",
    html`<p>
      <code>agentflow serve</code> creates a new token each time it starts. Open the URL that it
      printed. Your drafts are kept.
    </p>`,
  );

/**
 * Renders the message for a failed load when there is no earlier content to keep showing.
 * @param {unknown} error
 */
export const loadErrorView = (error) =>
  error instanceof ApiError
    ? splash("The project could not be read", html`<p>${error.message} ${error.hint}</p>`)
    : splash(
        "The server is not answering",
        html`<p>Check that <code>agentflow serve</code> is still running.</p>`,
      );

/**
 * Returns the screen for a page whose own request was rejected. The sidebar stays visible.
 * @param {ApiError} error
 * @returns {Screen}
 */
export function pageErrorScreen({ code, message, hint }) {
  const missing = code === "not_found";
  const title = missing ? "Not found" : "This page could not be read";
  const advice = missing ? html`<a href=${link("inbox")}>Back to the inbox</a>` : hint;
  return { title, view: () => emptyState("alert", title, html`${message} ${advice}`) };
}
