-- The tokens that the agent reported. `input_tokens` leaves out the cached ones.
ALTER TABLE attempts ADD COLUMN input_tokens INTEGER NOT NULL DEFAULT 0;
ALTER TABLE attempts ADD COLUMN cached_input_tokens INTEGER NOT NULL DEFAULT 0;
ALTER TABLE attempts ADD COLUMN output_tokens INTEGER NOT NULL DEFAULT 0;

-- Whether an agent was started. An attempt can fail before that, for example in a setup.
ALTER TABLE attempts ADD COLUMN launched INTEGER NOT NULL DEFAULT 1;

-- The share of the cost limit that is charged because the agent did not report its cost. It is set
-- while the agent runs, and cleared when the cost arrives.
ALTER TABLE attempts ADD COLUMN unreported_usd REAL;

-- Set once the agent has finished, until its work has been applied or has failed.
ALTER TABLE attempts ADD COLUMN finished_work TEXT;
UPDATE attempts SET finished_work = '{}'
WHERE outcome IN ('running', 'interrupted') AND commit_id IS NOT NULL AND task_id != '';

-- The final review used to be stored as a reviewer without a task.
UPDATE attempts SET role = 'final_review' WHERE role = 'reviewer' AND task_id = '';

CREATE INDEX attempts_by_run ON attempts (namespace_id, run_id);
