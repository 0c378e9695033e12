/** The cluster's tables in PostgreSQL. Format 1 kept a run's values as messages of Effect's workflow engine. */
import type { Migrations } from "../../platform/sqlite.ts"

const fromFormat1 = String.raw`DO $$ BEGIN
  IF to_regclass('cluster_messages') IS NULL OR NOT EXISTS (SELECT FROM featuresmith_runs) THEN RETURN; END IF;
  IF EXISTS (SELECT FROM cluster_runners WHERE last_heartbeat > now() - interval '10 seconds') THEN
    RAISE EXCEPTION 'workers of featuresmith 0.1 are running, or were in the last 10 seconds; stop them first';
  END IF;

  CREATE TEMPORARY TABLE cell ON COMMIT DROP AS
    SELECT entity_id AS id, rowid, payload::json ->> 'name' AS name, payload::json #>> '{exit,value}' AS value
    FROM cluster_messages WHERE entity_type = 'Workflow/featuresmith' AND tag = 'deferred';
  CREATE INDEX ON cell (id, name);
  -- PostgreSQL reads no JSON that holds a NUL or half a surrogate pair, as an error's message may.
  CREATE TEMPORARY TABLE ending ON COMMIT DROP AS
    SELECT entity_id AS id,
      regexp_replace(reply.payload, '(?<!\\)((?:\\\\)*)\\u(0000|d[89a-f]..)', '\1', 'g')::json #> '{value,exit}' AS exit
    FROM cluster_messages message JOIN cluster_replies reply ON reply.request_id = message.id
    WHERE entity_type = 'Workflow/featuresmith' AND tag = 'run';

  INSERT INTO featuresmith_run (id, name, origin, started, updated, status, approvals, error, result, format1)
  SELECT old.id, feature, call, submitted, submitted, status,
    CASE WHEN status = 'waiting' THEN asked.value END,
    CASE WHEN status = 'failed' THEN coalesce(exit #>> '{cause,0,error,message}', exit ->> 'cause') END,
    exit ->> 'value',
    json_build_object('status', status, 'approvals', CASE
      WHEN exit IS NULL AND asked.value IS NOT NULL
        AND NOT EXISTS (SELECT FROM cell WHERE cell.id = old.id AND cell.rowid > answer.rowid)
      THEN asked.value ELSE '[]' END::json)
  FROM featuresmith_runs old
  LEFT JOIN ending USING (id)
  LEFT JOIN LATERAL (
    SELECT * FROM cell WHERE cell.id = old.id AND name LIKE 'requests/%' ORDER BY rowid DESC LIMIT 1
  ) asked ON true
  LEFT JOIN cell answer ON answer.id = old.id AND answer.name = replace(asked.name, 'requests', 'answer'),
  LATERAL (SELECT CASE
    WHEN exit ->> '_tag' = 'Success' THEN 'done'
    WHEN exit IS NOT NULL THEN coalesce(exit #>> '{cause,0,error,status}', 'failed')
    WHEN EXISTS (SELECT FROM cell WHERE cell.id = old.id AND name = 'cancel') THEN 'cancelled'
    WHEN answer.value IN ('rejected', 'cancelled') THEN answer.value
    WHEN asked.value IS NOT NULL AND answer.value IS NULL THEN 'waiting'
    ELSE 'queued' END AS status) AS judged
  ORDER BY submitted;

  INSERT INTO featuresmith_step (run, key, value)
  SELECT number, cell.name, value FROM cell JOIN featuresmith_run USING (id)
  UNION
  SELECT number, request ->> 'id', 'approved'
  FROM cell asked JOIN featuresmith_run USING (id)
  JOIN cell answer ON answer.id = asked.id AND answer.name = replace(asked.name, 'requests', 'answer'),
  LATERAL json_array_elements(CASE WHEN asked.name LIKE 'requests/%' THEN asked.value ELSE '[]' END::json) AS request
  WHERE answer.value = 'approved';

  -- So that an old worker which is started again finds nothing to repeat.
  DELETE FROM cluster_replies
    WHERE request_id IN (SELECT id FROM cluster_messages WHERE entity_type = 'Workflow/featuresmith');
  DELETE FROM cluster_messages WHERE entity_type = 'Workflow/featuresmith';
END $$`

export const clusterMigrations: Migrations = [
  [
    `CREATE TABLE IF NOT EXISTS featuresmith_runs (
      id TEXT PRIMARY KEY, feature TEXT NOT NULL, call TEXT NOT NULL, submitted DOUBLE PRECISION NOT NULL)`,
  ],
  [
    `CREATE TABLE featuresmith_run (
      number BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY, id TEXT NOT NULL UNIQUE, name TEXT, status TEXT NOT NULL,
      owner TEXT, claims INTEGER NOT NULL DEFAULT 0, origin TEXT, approvals TEXT, error TEXT, format1 TEXT,
      started DOUBLE PRECISION NOT NULL, updated DOUBLE PRECISION NOT NULL, result TEXT, decoded TEXT, files TEXT,
      unfit TEXT NOT NULL DEFAULT '', takeovers INTEGER NOT NULL DEFAULT 0, progress INTEGER NOT NULL DEFAULT 0)`,
    "CREATE INDEX ON featuresmith_run (number) WHERE status = 'queued'",
    "CREATE INDEX ON featuresmith_run (number) WHERE status = 'queued' AND takeovers > 1",
    "CREATE INDEX ON featuresmith_run (owner) WHERE status = 'running'",
    `CREATE TABLE featuresmith_entry (
      run BIGINT NOT NULL REFERENCES featuresmith_run ON DELETE CASCADE, key TEXT NOT NULL, value TEXT,
      PRIMARY KEY (run, key))`,
    `CREATE TABLE featuresmith_step (
      run BIGINT NOT NULL REFERENCES featuresmith_run ON DELETE CASCADE, key TEXT NOT NULL, value TEXT, trace TEXT,
      PRIMARY KEY (run, key))`,
    `CREATE TABLE featuresmith_exchange (
      number BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY, thread TEXT NOT NULL, key TEXT NOT NULL, run TEXT NOT NULL,
      messages TEXT NOT NULL, count INTEGER NOT NULL, answered INTEGER NOT NULL, at DOUBLE PRECISION NOT NULL, UNIQUE (thread, key))`,
    fromFormat1,
    "DROP TABLE featuresmith_runs",
  ],
]
