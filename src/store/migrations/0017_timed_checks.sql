-- Each execution of a check for a DAG, for its timeline. `task_id` is empty if the check was not for one task.
CREATE TABLE timed_checks (
    namespace_id TEXT NOT NULL REFERENCES namespaces ON DELETE CASCADE,
    dag_id       TEXT NOT NULL,
    task_id      TEXT NOT NULL,
    name         TEXT NOT NULL,
    passed       INTEGER NOT NULL,
    started_at   INTEGER NOT NULL,
    ended_at     INTEGER NOT NULL
) STRICT;

CREATE INDEX timed_checks_by_dag ON timed_checks (namespace_id, dag_id);
