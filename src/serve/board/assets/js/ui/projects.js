// Choosing a project. Two may share a name, so each is shown with its id and folder.

import { address, currentRoute } from "../route.js";
import { showDialog } from "./dialog.js";
import { html } from "./html.js";
import { icon } from "./icons.js";

/** @import { Project, Status } from "../types.js" */

/** @param {Project} project */
function projectRow({ id, name, workdir }) {
  const [inbox, isOpen] = [address({ project: id, page: "inbox", id: "", query: {} }), id === currentRoute().project];
  return html`<a class="row two-lines" href=${inbox} aria-current=${isOpen} ?autofocus=${isOpen} data-item>
    <span class="grow"><b class="clip">${name}</b><span class="muted path">${workdir}</span></span>
    <span class="tag">${id}</span>
  </a>`;
}

/** @param {Project[]} projects */
export const projectList = (projects) => html`<div class="panel-body">${projects.map(projectRow)}</div>`;

/**
 * @param {Project[]} projects
 * @param {Status} status
 */
export function projectPicker(projects, { name, namespace_id, workdir }) {
  if (projects.length === 1) return html`<b class="grow clip" title=${workdir}>${name}</b>`;
  const isShared = projects.filter((project) => project.name === name).length > 1;
  const label = isShared ? `${name} (${namespace_id})` : name;
  return html`<button
    class="grow picker"
    aria-label="Project: ${label}"
    title=${workdir}
    data-key="g p"
    @click=${() => showDialog("Projects", projectList(projects))}
  >
    <b class="clip">${label}</b>${icon("chevron")}
  </button>`;
}
