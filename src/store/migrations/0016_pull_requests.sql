-- What `agentflow pr` remembers about a DAG, as JSON: its pull request, and the feedback that has
-- already become a task.
CREATE TABLE pull_requests (
    namespace_id TEXT NOT NULL,
    dag_id       TEXT NOT NULL,
    record       TEXT NOT NULL,
    PRIMARY KEY (namespace_id, dag_id),
    FOREIGN KEY (namespace_id, dag_id) REFERENCES dags ON DELETE CASCADE
) STRICT;

-- The `run --backlog` commands that share the current budget: the running one, and those that were
-- killed before it.
CREATE TABLE backlog_runs (
    namespace_id TEXT NOT NULL REFERENCES namespaces ON DELETE CASCADE,
    run_id       TEXT NOT NULL,
    PRIMARY KEY (namespace_id, run_id)
) STRICT;
