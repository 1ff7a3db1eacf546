// The types that only the front end uses. Those of the server's API are in types.d.ts.

import type { Comparison, ProjectStatus, TeamReply } from "./types.js";

/** The result of an `html` template. */
export type View = import("../vendor/lit-html/lit-html.js").TemplateResult;

/** The data about the project that every page gets. It is fetched with two requests. */
export type Status = ProjectStatus & { team: TeamReply };

/** The text of a diff, and whether it is complete. */
export type Patch = Pick<Comparison, "text" | "is_whole">;

/** The parts of the page's URL. */
export interface Route {
  project: string;
  page: string;
  id: string;
  query: Record<string, string>;
}

/** What a page shows once its data has loaded. */
export interface Screen {
  title: string;
  view(status: Status): View;
  /** How often to reload content that changes without a write to the database. */
  reloadAfterMs?: number;
  /** Whether to keep reloading for as long as a runner or an agent is working. */
  showsTeam?: boolean;
  /** Called after the page has been rendered for the first time at this URL. */
  onArrival?(): void;
}

/**
 * A page is called when the user navigates to it. The loader that it returns is called for every
 * change, and can keep state until the user leaves the page.
 */
export type Page = () => (route: Route) => Promise<Screen>;
