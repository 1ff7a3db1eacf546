import { get } from "../api.js";
import { variant } from "../route.js";
import { feed } from "../ui/feed.js";
import { html, nothing } from "../ui/html.js";
import { empty } from "../ui/parts.js";

const EVENTS_AT_ONCE = 100;

/** @type {import("../types.js").Page} */
export const activity =
  () =>
  async ({ project, query }) => {
    const most = Number(query.most) || EVENTS_AT_ONCE;
    /** @type {import("../types.js").Entry[]} */
    const entries = await get("feed", { project, most });
    const older = html`<a class="more" href=${variant({ most: String(most + EVENTS_AT_ONCE) })} data-item
      >Older events</a
    >`;
    const content = () =>
      entries.length
        ? [feed(entries, { namesSubjects: true }), entries.length === most ? older : nothing]
        : empty("activity", "Nothing has happened yet", "Every start, review, question, merge and run is listed here.");
    const view = () =>
      html`<div class="page narrow">
        <header class="page-head"><h1>Activity</h1></header>
        <div class="panel-body">${content()}</div>
      </div>`;
    return { title: "Activity", view };
  };
