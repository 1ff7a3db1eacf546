// Maps the page names in URLs to the pages.

import { activityPage } from "./activity.js";
import { agentPage } from "./agent.js";
import { backlogPage } from "./backlog.js";
import { dagPage } from "./dag.js";
import { reviewPage } from "./dag-review.js";
import { timelinePage } from "./dag-timeline.js";
import { inboxPage } from "./inbox.js";
import { libraryPage } from "./library.js";
import { planPage } from "./plan.js";
import { searchPage } from "./search.js";
import { taskPage } from "./task.js";
import { tasksPage } from "./tasks.js";
import { workflowRunPage } from "./workflow-run.js";
import { workflowRunsPage } from "./workflow-runs.js";

const PAGES = new Map([
  ["inbox", inboxPage],
  ["tasks", tasksPage],
  ["dag", dagPage],
  ["review", reviewPage],
  ["timeline", timelinePage],
  ["backlog", backlogPage],
  ["plan", planPage],
  ["task", taskPage],
  ["agent", agentPage],
  ["runs", workflowRunsPage],
  ["run", workflowRunPage],
  ["activity", activityPage],
  ["search", searchPage],
  ["docs", libraryPage("docs")],
  ["handbooks", libraryPage("handbooks")],
  ["diaries", libraryPage("diaries")],
]);

/**
 * Returns the page with this name, or the Inbox if there is none.
 * @param {string} name
 */
export const pageFor = (name) => PAGES.get(name) ?? inboxPage;
