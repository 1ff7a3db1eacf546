-- Journal entries from release 0.3 have the actor's name but not its kind.
UPDATE journal SET actor_kind = CASE
    WHEN actor = 'a person' THEN 'person'
    WHEN actor = 'runner' OR actor GLOB 'run-*' THEN 'run'
    ELSE 'agent'
END
WHERE actor_kind = '' AND actor != '';

-- `legacy/format4.rs` then converts the start times in `children`, which needs the machine's boot time.
