-- `id` is the one callers see. It is apart from `key` so that an imported project keeps its doc ids.
CREATE TABLE docs (
    key          INTEGER PRIMARY KEY,
    namespace_id TEXT NOT NULL REFERENCES namespaces ON DELETE CASCADE,
    id           INTEGER NOT NULL,
    section      TEXT NOT NULL,
    path         TEXT NOT NULL,
    title        TEXT NOT NULL,
    tags         TEXT NOT NULL,
    version      INTEGER NOT NULL,
    created_at   INTEGER NOT NULL,
    updated_at   INTEGER NOT NULL,
    content      TEXT NOT NULL,
    UNIQUE (namespace_id, id)
) STRICT;

-- One row: the highest doc id ever given, so that none is given twice.
CREATE TABLE last_doc_id (id INTEGER NOT NULL) STRICT;
INSERT INTO last_doc_id VALUES (0);

-- Each doc in lower case, by docs.key. agentflow folds the text itself, so that index and ranking agree on every letter.
CREATE VIRTUAL TABLE doc_index USING fts5(
    title, labels, body, tokenize = 'trigram case_sensitive 1', detail = none, columnsize = 0
);

CREATE TRIGGER unindex_doc AFTER DELETE ON docs
BEGIN
    DELETE FROM doc_index WHERE rowid = old.key;
END;

CREATE TABLE handbooks (
    namespace_id TEXT NOT NULL REFERENCES namespaces ON DELETE CASCADE,
    worker_id    TEXT NOT NULL,
    scope        TEXT NOT NULL,
    tech_stack   TEXT NOT NULL,
    knowledge    TEXT NOT NULL,
    pitfalls     TEXT NOT NULL,
    created_at   INTEGER NOT NULL,
    updated_at   INTEGER NOT NULL,
    PRIMARY KEY (namespace_id, worker_id)
) STRICT;

-- One row for each write to a worker's diary. `date` is YYYY-MM-DD, or any text in a row from the Go release.
CREATE TABLE diary_entries (
    id           INTEGER PRIMARY KEY,
    namespace_id TEXT NOT NULL REFERENCES namespaces ON DELETE CASCADE,
    worker_id    TEXT NOT NULL,
    date         TEXT NOT NULL,
    task_id      TEXT NOT NULL,
    tags         TEXT NOT NULL,
    created_at   INTEGER NOT NULL,
    content      TEXT NOT NULL
) STRICT;

CREATE INDEX diary_entries_by_day ON diary_entries (namespace_id, worker_id, date);
CREATE INDEX diary_entries_by_task ON diary_entries (namespace_id, task_id);

CREATE TABLE leader_days (
    namespace_id TEXT NOT NULL REFERENCES namespaces ON DELETE CASCADE,
    date         TEXT NOT NULL,
    entries      TEXT NOT NULL,
    created_at   INTEGER NOT NULL,
    updated_at   INTEGER NOT NULL,
    PRIMARY KEY (namespace_id, date)
) STRICT;

CREATE TABLE goals (
    namespace_id TEXT NOT NULL REFERENCES namespaces ON DELETE CASCADE,
    id           TEXT NOT NULL,
    title        TEXT NOT NULL,
    description  TEXT NOT NULL,
    status       TEXT NOT NULL,
    priority     INTEGER NOT NULL,
    tags         TEXT NOT NULL,
    context      TEXT NOT NULL,
    dag_id       TEXT NOT NULL,
    metadata     TEXT NOT NULL,
    created_at   INTEGER NOT NULL,
    updated_at   INTEGER NOT NULL,
    PRIMARY KEY (namespace_id, id)
) STRICT;
