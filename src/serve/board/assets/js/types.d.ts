// What the server sends. The Rust structs of the same names are in ops/overview and serve/board.

export type Standing = "blocked" | "ready" | "running" | "review" | "rework" | "parked" | "done" | "cancelled";
export type Progress = Record<Standing, number>;
export type Shelf = "docs" | "handbooks" | "diaries";

export interface Project {
  id: string;
  name: string;
}

export interface Card {
  task_id: string;
  title: string;
  dag_id: string;
  standing: Standing;
  worker: string;
  priority: number;
}

export interface DagSummary {
  dag_id: string;
  title: string;
  branch: string;
  base_branch: string;
  priority: string;
  status: "planning" | "in_progress" | "done" | "cancelled";
  merged_commit: string | null;
  progress: Progress;
}

export interface Held extends Omit<Card, "priority"> {
  agent_id: string;
  since: string;
}

export interface Need {
  kind: "approval" | "review" | "stale" | "parked" | "stuck" | "merge";
  title: string;
  detail: string;
  since: string | null;
  task_id: string;
  dag_id: string;
  run_id: string | null;
}

export interface Status {
  namespace_id: string;
  name: string;
  workdir: string;
  phase_name: string;
  stopped: boolean;
  progress: Progress;
  dags: DagSummary[];
  held: Held[];
  held_total: number;
  needs: Need[];
  needs_total: number;
}

export interface Entry {
  id: number;
  task_id: string;
  title: string;
  action: string;
  to_state: string;
  actor: string;
  reason: string;
  at: string;
}

export interface Graph {
  nodes: Card[];
  /** Positions in `nodes`: the dependency, then its dependent. */
  edges: [number, number][];
  around: string;
  total: number;
}

export interface Column {
  standing: Standing;
  total: number;
  cards: Card[];
}

export interface Check {
  name: string;
  passed: boolean | null;
  output: string;
}

export interface Attempt {
  id: number;
  role: string;
  runtime: string;
  model: string;
  started_at: string;
  ended_at: string | null;
  outcome: string;
  summary: string;
  cost_usd: number | null;
}

export interface Story extends Card {
  description_html: string;
  agent_id: string;
  tags: string[];
  acceptance_criteria: string[];
  output_files: string[];
  review_cycle: number;
  created_at: string;
  held_since: string | null;
  parked: string | null;
  returned: string | null;
  task_branch: string;
  worktree_path: string | null;
  commit: string | null;
  landed_commit: string | null;
  depends_on: Card[];
  depends_on_total: number;
  dependents: Card[];
  dependents_total: number;
  history: Entry[];
  diary_passages: Passage[];
  checks: Check[];
  attempts: Attempt[];
  transitions: string[];
  holding_run: string | null;
  workers: string[];
}

export interface Diff {
  commit: string | null;
  text: string;
  is_whole: boolean;
}

export interface Landing {
  status: "landed" | "conflict" | "check_failed";
}

export interface RunLine {
  run_id: string;
  workflow_id: string;
  revision: number;
  state: string;
  failure_reason?: string;
  task_id?: string;
  dag_id?: string;
  updated_at: string;
}

export interface Step {
  node_id: string;
  type: string;
  state: string;
  attempts: number;
  reason?: string;
  output?: unknown;
  decision?: { approved: boolean; role: string | null; comment: string | null };
}

export interface Question {
  node_id: string;
  kind: string;
  required_role?: string;
  expires_at?: string;
  reason: string;
  then: string[];
  fingerprint: string;
}

export interface Evidence {
  run: Omit<RunLine, "updated_at"> & { holding: boolean; halted?: string; steps: Step[] };
  input: unknown;
  task?: { task_id: string; title: string };
  dag?: { dag_id: string; title: string; branch: string; base_branch: string };
  commit?: string;
  files: { path: string; added: number; removed: number }[];
  checks: { name: string; passed: boolean | null; detail: string }[];
  questions: Question[];
}

export interface Listing {
  entries: { key: string; title: string; byline: string }[];
  total: number;
}

export interface Passage {
  label: string;
  heading: string;
  html: string;
  tags: string[];
  task_id: string;
  at: string | null;
}

export interface Article {
  title: string;
  byline: string;
  passages: Passage[];
  total: number;
}

// The front end's own.

export type View = import("../vendor/lit-html/lit-html.js").TemplateResult;

export interface Route {
  project: string;
  page: string;
  id: string;
  query: Record<string, string>;
}

/** What a page has to show once it has loaded. */
export interface Screen {
  title: string;
  view(status: Status): View;
  /** For content that changes without a write to the database. */
  reloadAfterMs?: number;
}

/** Called on arrival; what it returns is called again for every change, and may keep state until the page is left. */
export type Page = () => (route: Route) => Promise<Screen>;
