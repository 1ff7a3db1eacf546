-- Finds the done tasks that changed nothing, without reading the others.
CREATE INDEX tasks_unchanged ON tasks (namespace_id, dag_id, id)
WHERE state = 'done'
    AND (work ->> '$.review.changes_nothing' OR work ->> '$.review.base' = work ->> '$.review.commit');
