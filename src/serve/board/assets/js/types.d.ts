// What the server sends. The Rust structs of the same names are in ops/views and serve/board.

export type Standing =
  "blocked" | "ready" | "running" | "review" | "rework" | "parked" | "done" | "cancelled";
export type Progress = Record<Standing, number>;
export type Shelf = "docs" | "handbooks" | "diaries";

export interface Project {
  id: string;
  name: string;
  workdir: string;
}

export interface Card {
  task_id: string;
  title: string;
  dag_id: string;
  standing: Standing;
  worker: string;
  priority: number;
  need: InboxItem["kind"] | null;
}

export interface DagSummary {
  dag_id: string;
  title: string;
  branch: string;
  base_branch: string;
  priority: string;
  status: "planning" | "in_progress" | "done" | "cancelled";
  merged_commit: string | null;
  closed_at: string | null;
  progress: Progress;
  changed_nothing: number;
}

export interface Held extends Omit<Card, "priority" | "need"> {
  agent_id: string;
  chore: string | null;
  since: string;
}

export type Cause =
  | { type: "no_dag" | "no_worker" }
  | { type: "dead_dependencies"; ids: string[] }
  | { type: "held"; workflow_id: string; halt: string };

export interface InboxItem {
  cause?: Cause;
  kind:
    "question" | "approval" | "review" | "red" | "halted" | "stale" | "parked" | "stuck" | "merge";
  title: string;
  detail: string;
  command: string;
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
  needs: InboxItem[];
  needs_total: number;
  landings: Landings[];
  /** Asked for beside it. */
  team: Team;
}

export interface Landings {
  branch: string;
  lock_holder: string | null;
  queue: string[];
}

export interface LiveRun {
  dag_id: string;
  runtime: string;
  started_at: string;
  cost_usd: number | null;
  max_cost_usd: number | null;
  jobs: { task_id: string; activity: string }[];
  waits: { why: string; until: string }[];
  is_staying: boolean;
}

export interface Team {
  cost_usd: number | null;
  runs: LiveRun[];
  agents: Agent[];
  runtimes: string[];
  own_runs: string[];
}

export interface Agent extends Attempt {
  dag_id: string;
  step: string;
}

export interface Log {
  attempt: Attempt;
  dag_id: string;
  lines: LogLine[];
}

export interface LogLine {
  kind: "said" | "tool" | "result" | "error" | "printed";
  text: string;
}

export interface Entry {
  id: number;
  task_id: string;
  title: string;
  action: string;
  dag_id: string;
  actor: string;
  actor_kind: string;
  run_id: string | null;
  cost_usd: number | null;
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

export interface Hit extends Card {
  score: number;
  /** Whether the filter is its id. */
  is_exact: boolean;
  excerpt: string | null;
}

export interface Column {
  standing: Standing;
  total: number;
  cards: Hit[];
}

export interface Check {
  name: string;
  passed: boolean | null;
  output: string;
}

export interface Attempt {
  id: number;
  task_id: string;
  agent_id: string;
  role: string;
  runtime: string;
  model: string;
  started_at: string;
  ended_at: string | null;
  outcome: string;
  summary: string;
  cost_usd: number | null;
}

export interface Story extends Omit<Card, "need"> {
  state: string;
  description_html: string;
  description: string;
  need: InboxItem | null;
  chore: string | null;
  reviewer: string | null;
  parked: string | null;
  question: string | null;
  answers: { question: string; answer: string }[];
  branch: string;
  last_review: { commit: string; reason: string; actor: string; at: string } | null;
  is_held: boolean;
  agent_id: string;
  tags: string[];
  acceptance_criteria: string[];
  output_files: string[];
  review_cycle: number;
  created_at: string;
  held_since: string | null;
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

export interface FileChange {
  path: string;
  old_path: string | null;
  status: "added" | "deleted" | "renamed" | "modified";
  added: number;
  removed: number;
  binary: boolean;
  old_size: number | null;
  new_size: number | null;
}

export interface Patch {
  text: string;
  is_whole: boolean;
}

export interface Diff extends Patch {
  from: string;
  to: string;
  files: FileChange[];
}

export type Range = "submitted" | "since_review" | "progress";

export interface TaskDiff extends Diff {
  commit: string | null;
  sent_comments: Comment[];
}

export interface Commit {
  id: string;
  subject: string;
  author: string;
  at: string;
  origin: "task" | "sync" | "unreviewed";
}

export interface Delivery {
  task_id: string;
  title: string;
  state: string;
}

export interface Remark {
  task_id: string | null;
  text: string;
}

export interface DagReview extends Pick<DagSummary, "dag_id" | "title" | "branch" | "base_branch"> {
  from: string | null;
  commit: string | null;
  has_ended: boolean;
  merge: {
    status:
      "clean" | "no_changes" | "undone" | "rewritten" | "already_in" | "conflict" | "local_edits";
    files?: string[];
  } | null;
  unreadable: string | null;
  holding_run: string | null;
  goal_html: string;
  verdict: { passed: boolean; commit: string } | null;
  verdict_html: string;
  accounts_html: string[];
  concerns: Remark[];
  flakes: Remark[];
  questions: Remark[];
  tasks: Delivery[];
  tasks_total: number;
  cancelled: number;
  commits: Commit[];
  commits_total: number;
  unreviewed: number;
  checks: Check[];
  cost_usd: number | null;
  attempts: Attempt[];
  sync_task: string | null;
}

export interface Place {
  commit: string;
  path: string;
  line: number;
  is_removed: boolean;
  code: string;
}

export interface Comment {
  subject: string;
  slot: string;
  text: string;
  place: Place | null;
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

export interface ListedRun extends RunLine {
  title: string;
  waits_for_person: boolean;
  is_paused: boolean;
}

export interface Step {
  node_id: string;
  type: string;
  state: string;
  attempts: number;
  reason?: string;
  output?: Record<string, unknown>;
  due_at?: string;
  decision?: { approved: boolean; role: string | null; comment: string | null; decided_at: string };
}

export interface Question {
  node_id: string;
  kind: string;
  required_role?: string;
  expires_at?: string;
  reason: string;
  then: string[];
  merges: boolean;
  denial_sends_back: boolean;
  fingerprint: string;
}

export interface Evidence {
  run: Omit<RunLine, "updated_at"> & { holding: boolean; halted?: string; steps: Step[] };
  is_paused: boolean;
  is_about_dag: boolean;
  aftermath: "free" | "held" | "required" | "sent_back" | "replaced" | "finished";
  input: Record<string, unknown> | null;
  task?: { task_id: string; title: string; state: string };
  dag?: { dag_id: string; title: string; branch: string; base_branch: string };
  commit?: string;
  base?: string;
  checks: { name: string; passed: boolean | null; detail: string }[];
  questions: Question[];
}

export interface Listing {
  entries: { key: string; title: string; byline: string; excerpt: string | null }[];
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
  /** The same, for as long as a run or an agent is alive. */
  showsTeam?: boolean;
  /** Called once the address has first been drawn. */
  onArrival?(): void;
}

/** Called on arrival; what it returns is called again for every change, and may keep state until the page is left. */
export type Page = () => (route: Route) => Promise<Screen>;
