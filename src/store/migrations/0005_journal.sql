-- Everything that happened in a project. An entry is about a task, a DAG, or with neither the project.
-- A transition has the three columns that describe it; other entries have none of them.
CREATE TABLE journal (
    id           INTEGER PRIMARY KEY,
    namespace_id TEXT NOT NULL REFERENCES namespaces ON DELETE CASCADE,
    task_id      TEXT,
    dag_id       TEXT,
    action       TEXT NOT NULL,
    transition   TEXT,
    from_state   TEXT,
    to_state     TEXT,
    at           INTEGER NOT NULL,
    actor_kind   TEXT NOT NULL,
    actor        TEXT NOT NULL,
    reason       TEXT NOT NULL,
    metadata     TEXT NOT NULL,
    commit_id    TEXT,
    run_id       TEXT,
    cost_usd     REAL
) STRICT;

INSERT INTO journal (id, namespace_id, task_id, action, transition, from_state, to_state, at, actor_kind, actor, reason,
                     metadata, commit_id)
SELECT id, namespace_id, task_id,
       CASE transition
           WHEN 'start' THEN iif(to_state = 'assigned', 'created', 'started')
           WHEN 'submit' THEN 'submitted'
           WHEN 'pass' THEN iif(to_state = 'done', 'passed', 'sent_back')
           WHEN 'rework' THEN 'sent_back'
           WHEN 'resume' THEN 'resumed'
           WHEN 'reassign' THEN 'reassigned'
           ELSE 'cancelled'
       END,
       transition, from_state, to_state, timestamp, '', actor, reason, metadata, metadata ->> '$."review.commit"'
FROM events;

DROP TABLE events;

CREATE INDEX journal_by_task ON journal (namespace_id, task_id);

ALTER TABLE tasks ADD COLUMN question TEXT;
CREATE INDEX tasks_asking ON tasks (namespace_id, id) WHERE question IS NOT NULL;

ALTER TABLE dags ADD COLUMN closed_at INTEGER;

-- What agentflow is running for a task. A row counts only while its file lock is held.
CREATE TABLE chores (
    lock         TEXT PRIMARY KEY,
    namespace_id TEXT NOT NULL REFERENCES namespaces ON DELETE CASCADE,
    task_id      TEXT NOT NULL,
    chore        TEXT NOT NULL,
    since        INTEGER NOT NULL
) STRICT;

-- The landing queue, in the order of its rows. A row that is settled stays until its caller has been told the outcome.
CREATE TABLE approvals (
    token        TEXT PRIMARY KEY,
    namespace_id TEXT NOT NULL REFERENCES namespaces ON DELETE CASCADE,
    task_id      TEXT NOT NULL,
    branch       TEXT NOT NULL,
    commit_id    TEXT NOT NULL,
    mover        TEXT NOT NULL,
    author       TEXT NOT NULL,
    approved_at  INTEGER NOT NULL,
    settlement   TEXT,
    UNIQUE (namespace_id, task_id)
) STRICT;

-- What a run found wrong with a whole DAG.
CREATE TABLE troubles (
    namespace_id TEXT NOT NULL REFERENCES namespaces ON DELETE CASCADE,
    dag_id       TEXT NOT NULL,
    kind         TEXT NOT NULL,
    detail       TEXT NOT NULL,
    command      TEXT NOT NULL,
    commit_id    TEXT,
    since        INTEGER NOT NULL,
    PRIMARY KEY (namespace_id, dag_id, kind)
) STRICT;

CREATE INDEX workflow_runs_holding ON workflow_runs (namespace_id) WHERE holding;

-- legacy/format4.rs then moves each task's holder into `work`.
