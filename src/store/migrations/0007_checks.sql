-- Release 0.3.0 remembered each check by itself, wherever it had run. Such a result vouches for nothing.
DROP TABLE checks;

-- The latest run of the whole list on a tree. `recipe` is a digest of all that was trusted and shaped the run, and
-- `is_clean` says that it was in a check worktree.
CREATE TABLE check_runs (
    number       INTEGER PRIMARY KEY AUTOINCREMENT,
    namespace_id TEXT NOT NULL REFERENCES namespaces ON DELETE CASCADE,
    tree         TEXT NOT NULL,
    recipe       TEXT NOT NULL,
    is_clean     INTEGER NOT NULL,
    run          TEXT NOT NULL,
    UNIQUE (namespace_id, tree, recipe, is_clean)
) STRICT;

CREATE TABLE flakes (
    namespace_id TEXT NOT NULL REFERENCES namespaces ON DELETE CASCADE,
    dag_id       TEXT NOT NULL,
    task_id      TEXT,
    name         TEXT NOT NULL,
    output       TEXT NOT NULL,
    at           INTEGER NOT NULL
) STRICT;

CREATE INDEX flakes_by_dag ON flakes (namespace_id, dag_id);

-- Every file of a diff that is shown cut, and what has changed since the last verdict.
ALTER TABLE diffs ADD COLUMN listing TEXT NOT NULL DEFAULT '';
ALTER TABLE diffs ADD COLUMN since_review TEXT;
