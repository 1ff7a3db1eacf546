// The Activity page, which lists the project's journal with the newest event first.

import { get } from "../api.js";
import { linkWithQuery } from "../route.js";
import { emptyState } from "../ui/components.js";
import { feed } from "../ui/feed.js";
import { html, nothing } from "../ui/html.js";

/** @import { Page } from "../ui-types.js" */

const EVENTS_PER_PAGE = 100;

/** @type {Page} */
export const activityPage =
  () =>
  async ({ project, query }) => {
    const limit = Number(query.most) || EVENTS_PER_PAGE;
    const entries = await get("feed", { project, most: limit });
    const olderLink = html`<a
      class="more"
      href=${linkWithQuery({ most: String(limit + EVENTS_PER_PAGE) })}
      data-item
      >Older events</a
    >`;
    const content = () =>
      entries.length
        ? [feed(entries, { showsSubjects: true }), entries.length === limit ? olderLink : nothing]
        : emptyState(
            "activity",
            "Nothing has happened yet",
            "Every start, review, question, merge and run is listed here.",
          );
    const view = () =>
      html`<div class="page narrow">
        <header class="page-head"><h1>Activity</h1></header>
        <div class="panel-body">${content()}</div>
      </div>`;
    return { title: "Activity", view };
  };
