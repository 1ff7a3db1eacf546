-- The review's summary, its requirements with their evidence, and its notes, as a JSON object.
ALTER TABLE final_reviews ADD COLUMN assessment TEXT NOT NULL DEFAULT '{}';

-- Whether the review of the DAG's only task served as the final review.
ALTER TABLE final_reviews ADD COLUMN is_task_review INTEGER NOT NULL DEFAULT 0;

-- Finds the tasks that had landed when another task was added.
CREATE INDEX tasks_landed ON tasks (namespace_id, dag_id, updated_at) WHERE state = 'done';
