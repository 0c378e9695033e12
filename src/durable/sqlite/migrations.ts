/** The tables of `runs.db`. Format 1's `step` stays, for the runs that it holds. */
import type { Migrations } from "../../platform/sqlite.ts"

export const runsMigrations: Migrations = [
  [
    `CREATE TABLE IF NOT EXISTS run (
      number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, name TEXT, status TEXT NOT NULL,
      owner TEXT, origin TEXT, approvals TEXT, error TEXT, started INTEGER NOT NULL, updated INTEGER NOT NULL)`,
    "CREATE INDEX IF NOT EXISTS run_by_age ON run (updated)",
    `CREATE TABLE IF NOT EXISTS step (
      run INTEGER NOT NULL REFERENCES run ON DELETE CASCADE, key TEXT NOT NULL, value TEXT, trace TEXT,
      PRIMARY KEY (run, key)) WITHOUT ROWID`,
  ],
  [
    "ALTER TABLE run ADD COLUMN claims INTEGER NOT NULL DEFAULT 0",
    "ALTER TABLE run ADD COLUMN format1 TEXT",
    "UPDATE run SET format1 = json_object('status', status, 'approvals', json(coalesce(approvals, '[]')))",
    `CREATE TABLE entry (
      run INTEGER NOT NULL REFERENCES run ON DELETE CASCADE, key TEXT NOT NULL, value TEXT,
      PRIMARY KEY (run, key)) WITHOUT ROWID`,
  ],
]
