// The controls for choosing a project. Two projects may have the same name, so the list also shows
// each one's id and directory.

import { currentRoute, routeUrl } from "../route.js";
import { showDialog } from "./dialog.js";
import { html } from "./html.js";
import { icon } from "./icons.js";

/** @import { Project } from "../types.js" */
/** @import { Status } from "../ui-types.js" */

/** @param {Project} project */
function projectRow({ id, name, workdir }) {
  const inbox = routeUrl({ project: id, page: "inbox", id: "", query: {} });
  const isOpen = id === currentRoute().project;
  return html`<a
    class="row two-lines"
    href=${inbox}
    aria-current=${isOpen}
    ?autofocus=${isOpen}
    data-item
  >
    <span class="grow"
      ><b class="truncate">${name}</b><span class="muted path">${workdir}</span></span
    >
    <span class="tag">${id}</span>
  </a>`;
}

/** @param {Project[]} projects */
export const projectList = (projects) =>
  html`<div class="panel-body">${projects.map(projectRow)}</div>`;

/**
 * Renders the current project's name for the sidebar. If there are several projects, it is a button
 * that opens the list.
 * @param {Project[]} projects
 * @param {Status} status
 */
export function projectPicker(projects, { name, namespace_id, workdir }) {
  if (projects.length === 1) return html`<b class="grow truncate" title=${workdir}>${name}</b>`;
  const isNameAmbiguous = projects.filter((project) => project.name === name).length > 1;
  const label = isNameAmbiguous ? `${name} (${namespace_id})` : name;
  return html`<button
    class="grow picker"
    aria-label="Project: ${label}"
    title=${workdir}
    data-key="g p"
    @click=${() => showDialog("Projects", projectList(projects))}
  >
    <b class="truncate">${label}</b>${icon("chevron")}
  </button>`;
}
