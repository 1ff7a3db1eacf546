-- Times are nanoseconds since 1970. Lists, maps and nested records are JSON.

CREATE TABLE namespaces (
    id         TEXT PRIMARY KEY,
    name       TEXT NOT NULL,
    metadata   TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    updated_at INTEGER NOT NULL
) STRICT;

CREATE TABLE workers (
    namespace_id TEXT NOT NULL REFERENCES namespaces ON DELETE CASCADE,
    id           TEXT NOT NULL,
    profile      TEXT NOT NULL,
    created_at   INTEGER NOT NULL,
    updated_at   INTEGER NOT NULL,
    PRIMARY KEY (namespace_id, id)
) STRICT;

CREATE TABLE dags (
    namespace_id  TEXT NOT NULL REFERENCES namespaces ON DELETE CASCADE,
    id            TEXT NOT NULL,
    title         TEXT NOT NULL,
    branch        TEXT NOT NULL,
    base_branch   TEXT NOT NULL,
    priority      TEXT NOT NULL,
    metadata      TEXT NOT NULL,
    merged_commit TEXT,
    created_at    INTEGER NOT NULL,
    updated_at    INTEGER NOT NULL,
    PRIMARY KEY (namespace_id, id)
) STRICT;

-- dag_id and assigned_worker may be empty or name nothing: a worker can be registered after its tasks.
CREATE TABLE tasks (
    namespace_id        TEXT NOT NULL REFERENCES namespaces ON DELETE CASCADE,
    id                  TEXT NOT NULL,
    dag_id              TEXT NOT NULL,
    title               TEXT NOT NULL,
    state               TEXT NOT NULL,
    assigned_worker     TEXT NOT NULL,
    priority            INTEGER NOT NULL,
    parked              TEXT,
    -- The next three are derived, so that no overview has to walk the graph.
    blocked_by          TEXT NOT NULL,
    stage               INTEGER NOT NULL,
    dependents          INTEGER NOT NULL,
    agent_id            TEXT NOT NULL,
    review_cycle        INTEGER NOT NULL,
    estimated_hours     REAL NOT NULL,
    created_at          INTEGER NOT NULL,
    updated_at          INTEGER NOT NULL,
    depends_on          TEXT NOT NULL,
    tags                TEXT NOT NULL,
    acceptance_criteria TEXT NOT NULL,
    output_files        TEXT NOT NULL,
    metadata            TEXT NOT NULL,
    work                TEXT,
    description         TEXT NOT NULL,
    PRIMARY KEY (namespace_id, id)
) STRICT;

CREATE INDEX tasks_by_stage ON tasks (namespace_id, stage, priority DESC, id);
CREATE INDEX tasks_by_dag ON tasks (namespace_id, dag_id, stage, priority DESC, id);
-- 'rework_needed' sorts after 'assigned', so descending puts rework first.
CREATE INDEX tasks_to_claim ON tasks (namespace_id, state DESC, priority DESC, dependents DESC, id) WHERE stage = 0;
CREATE INDEX tasks_by_agent ON tasks (namespace_id, agent_id) WHERE state = 'executing';

-- tasks.depends_on, the other way round.
CREATE TABLE dependents (
    namespace_id TEXT NOT NULL REFERENCES namespaces ON DELETE CASCADE,
    task_id      TEXT NOT NULL,
    dependent_id TEXT NOT NULL,
    PRIMARY KEY (namespace_id, task_id, dependent_id)
) STRICT, WITHOUT ROWID;

-- Tasks counted as they change, so that a report costs the same at any size.
CREATE TABLE tallies (
    namespace_id      TEXT NOT NULL REFERENCES namespaces ON DELETE CASCADE,
    dag_id            TEXT NOT NULL,
    worker_id         TEXT NOT NULL,
    state             TEXT NOT NULL,
    stage             INTEGER NOT NULL,
    tasks             INTEGER NOT NULL,
    open_dependencies INTEGER NOT NULL,
    PRIMARY KEY (namespace_id, dag_id, worker_id, state, stage)
) STRICT, WITHOUT ROWID;

CREATE TRIGGER tally_changes AFTER UPDATE OF dag_id, assigned_worker, state, stage, blocked_by ON tasks
BEGIN
    UPDATE tallies SET tasks = tasks - 1, open_dependencies = open_dependencies - json_array_length(old.blocked_by)
    WHERE (namespace_id, dag_id, worker_id, state, stage)
        = (old.namespace_id, old.dag_id, old.assigned_worker, old.state, old.stage);
    INSERT INTO tallies
    VALUES (new.namespace_id, new.dag_id, new.assigned_worker, new.state, new.stage, 1, json_array_length(new.blocked_by))
    ON CONFLICT DO UPDATE SET tasks = tasks + 1, open_dependencies = open_dependencies + excluded.open_dependencies;
END;

CREATE TABLE events (
    id           INTEGER PRIMARY KEY,
    namespace_id TEXT NOT NULL REFERENCES namespaces ON DELETE CASCADE,
    task_id      TEXT NOT NULL,
    transition   TEXT NOT NULL,
    from_state   TEXT NOT NULL,
    to_state     TEXT NOT NULL,
    timestamp    INTEGER NOT NULL,
    actor        TEXT NOT NULL,
    reason       TEXT NOT NULL,
    metadata     TEXT NOT NULL
) STRICT;

CREATE INDEX events_by_task ON events (namespace_id, task_id);

-- The diff of each task's latest submission.
CREATE TABLE diffs (
    namespace_id TEXT NOT NULL REFERENCES namespaces ON DELETE CASCADE,
    task_id      TEXT NOT NULL,
    origin       TEXT NOT NULL,
    is_whole     INTEGER NOT NULL,
    text         TEXT NOT NULL,
    PRIMARY KEY (namespace_id, task_id)
) STRICT;

-- What a person last trusted: agentflow.toml, the project's trees and workflow revisions.
CREATE TABLE trust (
    namespace_id TEXT PRIMARY KEY REFERENCES namespaces ON DELETE CASCADE,
    config       TEXT NOT NULL,
    trees        TEXT NOT NULL,
    workflows    TEXT NOT NULL,
    trusted_at   INTEGER NOT NULL
) STRICT;

-- The last result of a command on a git tree.
CREATE TABLE checks (
    namespace_id TEXT NOT NULL REFERENCES namespaces ON DELETE CASCADE,
    tree         TEXT NOT NULL,
    command      TEXT NOT NULL,
    passed       INTEGER NOT NULL,
    output       TEXT NOT NULL,
    finished_at  INTEGER NOT NULL,
    PRIMARY KEY (namespace_id, tree, command)
) STRICT;

-- AGENTFLOW_SLOT. Ports belong to the machine, so slots are shared by all namespaces.
CREATE TABLE slots (
    slot INTEGER PRIMARY KEY,
    path TEXT NOT NULL UNIQUE
) STRICT;
