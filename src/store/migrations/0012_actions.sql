-- A DAG's problem suggests a typed action instead of a shell command.
ALTER TABLE troubles RENAME COLUMN command TO action;
UPDATE troubles SET action = CASE
    WHEN kind = 'unmergeable' THEN json_object('type', 'sync_dag', 'dag_id', dag_id)
    WHEN action GLOB 'agentflow task add *' THEN json_object('type', 'add_task', 'dag_id', dag_id)
    WHEN action = 'agentflow stop --release' THEN json_object('type', 'release_stop')
    ELSE json_object('type', 'run_dag', 'dag_id', dag_id,
                     'retry', json(iif(action GLOB 'agentflow run --retry *', 'true', 'false')))
END;

-- A refusal is stored in a new form. An old one was only for the call that was waiting for it.
DELETE FROM approvals WHERE json_type(settlement, '$.refused') IS NOT NULL;

-- A failed check keeps the line that says how it ended apart from what it printed.
UPDATE check_runs SET run = json_set(run,
    '$.failure.summary', substr(text, 1, instr(text || char(10), char(10)) - 1),
    '$.failure.output', substr(text, instr(text || char(10), char(10)) + 1))
FROM (SELECT number AS failed, run ->> '$.failure.output' AS text FROM check_runs)
WHERE number = failed AND text IS NOT NULL;
