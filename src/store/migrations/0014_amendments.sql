-- What the user added to their request later, as a JSON list, oldest first.
ALTER TABLE plans ADD COLUMN amendments TEXT NOT NULL DEFAULT '[]';
-- The files from which the plan was stored, as a JSON list of paths.
ALTER TABLE plans ADD COLUMN files TEXT NOT NULL DEFAULT '[]';
-- The tasks that came from the plan, as a JSON object whose keys are their ids in the plan.
ALTER TABLE plans ADD COLUMN links TEXT NOT NULL DEFAULT '{}';

-- How many amendments the DAG had at its final review. One more voids the verdict.
ALTER TABLE final_reviews ADD COLUMN amendment_count INTEGER NOT NULL DEFAULT 0;
