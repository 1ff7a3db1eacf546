-- A revision never changes. Saving its content again only raises saved_order, which makes it the one that starts.
CREATE TABLE workflow_revisions (
    namespace_id TEXT NOT NULL REFERENCES namespaces ON DELETE CASCADE,
    workflow_id  TEXT NOT NULL,
    revision     INTEGER NOT NULL,
    hash         TEXT NOT NULL,
    definition   TEXT NOT NULL,
    saved_order  INTEGER NOT NULL,
    PRIMARY KEY (namespace_id, workflow_id, revision)
) STRICT;

-- The columns from state to head repeat what the run's records add up to, so that lists and guards need not read them.
CREATE TABLE workflow_runs (
    id              INTEGER PRIMARY KEY,
    namespace_id    TEXT NOT NULL REFERENCES namespaces ON DELETE CASCADE,
    run_id          TEXT NOT NULL,
    workflow_id     TEXT NOT NULL,
    revision        INTEGER NOT NULL,
    task_id         TEXT,
    dag_id          TEXT,
    holds_dag       INTEGER NOT NULL,
    input_hash      TEXT NOT NULL,
    idempotency_key TEXT,
    created_at      INTEGER NOT NULL,
    state           TEXT NOT NULL,
    failure_reason  TEXT,
    note            TEXT,
    paused          INTEGER NOT NULL,
    holding         INTEGER NOT NULL,
    head            TEXT NOT NULL,
    updated_at      INTEGER NOT NULL,
    UNIQUE (run_id, namespace_id)
) STRICT;
CREATE INDEX workflow_runs_by_age ON workflow_runs (namespace_id);
CREATE INDEX workflow_runs_by_task ON workflow_runs (namespace_id, task_id);
CREATE INDEX workflow_runs_by_dag ON workflow_runs (namespace_id, dag_id) WHERE holds_dag;
CREATE INDEX workflow_runs_by_key ON workflow_runs (namespace_id, idempotency_key) WHERE idempotency_key IS NOT NULL;
CREATE INDEX workflow_runs_open ON workflow_runs (id) WHERE state IN ('planned', 'running', 'paused');

-- The hash chain: one row for each change of a run or of one of its steps. Rows are only ever added.
CREATE TABLE workflow_records (
    run      INTEGER NOT NULL REFERENCES workflow_runs ON DELETE CASCADE,
    position INTEGER NOT NULL,
    body     TEXT NOT NULL,
    hash     TEXT NOT NULL,
    PRIMARY KEY (run, position)
) STRICT;

-- A run's input and its steps' outputs, under the hashes by which the records name them.
CREATE TABLE workflow_payloads (
    run  INTEGER NOT NULL REFERENCES workflow_runs ON DELETE CASCADE,
    hash TEXT NOT NULL,
    json TEXT NOT NULL,
    PRIMARY KEY (run, hash)
) STRICT;

-- Steps that may have a child process, which someone must end if its parent dies. An agent's attempt knows its own.
CREATE TABLE workflow_children (
    run           INTEGER NOT NULL REFERENCES workflow_runs ON DELETE CASCADE,
    node_id       TEXT NOT NULL,
    process_group TEXT,
    PRIMARY KEY (run, node_id)
) STRICT;

-- Has its one row while `agentflow stop` is in force.
CREATE TABLE emergency_stop (
    id    INTEGER PRIMARY KEY CHECK (id = 1),
    since INTEGER NOT NULL
) STRICT;
