-- What a person has typed on the board: drafts, and the comments on lines that have been sent.
CREATE TABLE comments (
    namespace_id TEXT NOT NULL REFERENCES namespaces ON DELETE CASCADE,
    -- The task, DAG or run that it is about, and its field or line there. The board names both.
    subject      TEXT NOT NULL,
    slot         TEXT NOT NULL,
    text         TEXT NOT NULL,
    -- JSON: the line of a diff, or null.
    place        TEXT NOT NULL,
    is_sent      INTEGER NOT NULL,
    PRIMARY KEY (namespace_id, is_sent, subject, slot)
) STRICT;
