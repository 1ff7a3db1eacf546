import { activity } from "./activity.js";
import { agent } from "./agent.js";
import { dag } from "./dag.js";
import { inbox } from "./inbox.js";
import { library } from "./library.js";
import { review } from "./review.js";
import { run } from "./run.js";
import { runs } from "./runs.js";
import { search } from "./search.js";
import { task } from "./task.js";
import { tasks } from "./tasks.js";

const shelves = { docs: library("docs"), handbooks: library("handbooks"), diaries: library("diaries") };
const PAGES = new Map(
  Object.entries({ inbox, tasks, dag, review, task, agent, runs, run, activity, search, ...shelves }),
);

/** @param {string} name */
export const pageFor = (name) => PAGES.get(name) ?? inbox;
