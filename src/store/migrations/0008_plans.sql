-- The plan that a DAG came from.
CREATE TABLE plans (
    namespace_id TEXT NOT NULL,
    dag_id       TEXT NOT NULL,
    goal         TEXT NOT NULL,
    -- The user's own words, and their answers to the planner. Both are empty if no planner wrote it.
    request      TEXT NOT NULL,
    answers      TEXT NOT NULL,
    text         TEXT NOT NULL,
    PRIMARY KEY (namespace_id, dag_id),
    FOREIGN KEY (namespace_id, dag_id) REFERENCES dags ON DELETE CASCADE
) STRICT;

-- The verdicts on a DAG as a whole, in the order of id. A rework names the task that was made of its findings.
CREATE TABLE final_reviews (
    id           INTEGER PRIMARY KEY,
    namespace_id TEXT NOT NULL,
    dag_id       TEXT NOT NULL,
    commit_id    TEXT NOT NULL,
    passed       INTEGER NOT NULL,
    reason       TEXT NOT NULL,
    task_id      TEXT,
    at           INTEGER NOT NULL,
    FOREIGN KEY (namespace_id, dag_id) REFERENCES dags ON DELETE CASCADE
) STRICT;

CREATE INDEX final_reviews_by_dag ON final_reviews (namespace_id, dag_id);

-- What a DAG had changed when it ended. Once its base has the work, git can no longer tell.
CREATE TABLE dag_spans (
    namespace_id TEXT NOT NULL,
    dag_id       TEXT NOT NULL,
    fork         TEXT NOT NULL,
    tip          TEXT NOT NULL,
    PRIMARY KEY (namespace_id, dag_id),
    FOREIGN KEY (namespace_id, dag_id) REFERENCES dags ON DELETE CASCADE
) STRICT;
