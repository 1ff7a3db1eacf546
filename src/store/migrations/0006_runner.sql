-- The processes that agentflow has started and that may still run. `keeper` names the file lock of whoever answers for
-- one; it is NULL for what a set-up has left, which lasts as long as its worktree.
CREATE TABLE children (
    id            INTEGER PRIMARY KEY AUTOINCREMENT,
    keeper        TEXT,
    dir           TEXT NOT NULL,
    process_group TEXT NOT NULL
) STRICT;

INSERT INTO children (keeper, dir, process_group)
SELECT agent_id, '', child FROM attempts WHERE outcome = 'running' AND child IS NOT NULL;

INSERT INTO children (keeper, dir, process_group)
SELECT 'step ' || namespace_id || char(10) || run_id || char(10) || node_id, '', process_group
FROM workflow_children JOIN workflow_runs ON workflow_runs.id = run WHERE process_group IS NOT NULL;

DROP TABLE workflow_children;

-- An attempt that is about no task, such as a planner's, has an empty `task_id`.
ALTER TABLE attempts DROP COLUMN child;
ALTER TABLE attempts RENAME COLUMN owner TO run_id;
ALTER TABLE attempts ADD COLUMN dag_id TEXT NOT NULL DEFAULT '';
ALTER TABLE attempts ADD COLUMN verdict TEXT;
ALTER TABLE attempts ADD COLUMN remarks TEXT NOT NULL DEFAULT '{}';
ALTER TABLE attempts ADD COLUMN lost_race TEXT;

UPDATE attempts SET run_id = '', dag_id = coalesce(
    (SELECT dag_id FROM tasks WHERE tasks.namespace_id = attempts.namespace_id AND tasks.id = attempts.task_id), '');
UPDATE attempts SET verdict = json_object('decision', 'pass', 'reason', substr(summary, 7))
WHERE role = 'reviewer' AND commit_id IS NOT NULL AND summary GLOB 'pass: *';
UPDATE attempts SET verdict = json_object('decision', 'rework', 'reason', substr(summary, 9))
WHERE role = 'reviewer' AND commit_id IS NOT NULL AND summary GLOB 'rework: *';

CREATE INDEX attempts_by_dag ON attempts (namespace_id, dag_id);

-- What each DAG's runner is doing. A row counts only while that runner's file lock is held.
CREATE TABLE live_runs (
    namespace_id TEXT NOT NULL REFERENCES namespaces ON DELETE CASCADE,
    dag_id       TEXT NOT NULL,
    state        TEXT NOT NULL,
    PRIMARY KEY (namespace_id, dag_id)
) STRICT;
