-- One row for each agent that agentflow spawned.
CREATE TABLE attempts (
    id           INTEGER PRIMARY KEY,
    namespace_id TEXT NOT NULL REFERENCES namespaces ON DELETE CASCADE,
    task_id      TEXT NOT NULL,
    role         TEXT NOT NULL,
    runtime      TEXT NOT NULL,
    model        TEXT NOT NULL,
    agent_id     TEXT NOT NULL,
    started_at   INTEGER NOT NULL,
    ended_at     INTEGER,
    outcome      TEXT NOT NULL,
    summary      TEXT NOT NULL,
    commit_id    TEXT,
    cost_usd     REAL,
    -- The process that spawned the agent and the agent's process group, each by id and start time.
    owner        TEXT NOT NULL,
    child        TEXT,
    -- A reviewer is running in the task's worktree, so whatever changes there must be set aside.
    guards_tree  INTEGER NOT NULL DEFAULT 0,
    -- Cleared when the task is parked, so that freeing it brings fresh tries.
    counts       INTEGER NOT NULL DEFAULT 1
) STRICT;

CREATE INDEX attempts_by_task ON attempts (namespace_id, task_id);
CREATE INDEX attempts_running ON attempts (namespace_id) WHERE outcome = 'running';
