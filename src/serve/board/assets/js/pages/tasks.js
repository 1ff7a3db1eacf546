// The Tasks page, which shows all of the project's tasks in columns.

import { loadColumns, taskFilter } from "../ui/columns.js";
import { html } from "../ui/html.js";

/** @import { Page } from "../ui-types.js" */

/** @type {Page} */
export const tasksPage = () => async (route) => {
  const columns = await loadColumns(route, "");
  const view = () =>
    html`<div class="page full">
      <header class="page-head">
        <h1 class="grow">Tasks</h1>
        ${taskFilter()}
      </header>
      ${columns}
    </div>`;
  return { title: "Tasks", view };
};
