/*
# tool
description: Set the variables schema and dbpath to those of the feature index, and pass the prompt on
output: { properties: { prompt: { type: string, required: true } } }
*/
import { Features } from "featuresmith"
import { DatabaseSync } from "node:sqlite"

const publicTables =
  "SELECT sql FROM sqlite_schema WHERE type = 'table' AND name NOT IN ('file', 'embedding', 'sqlite_sequence')"

export const action = (args, { variables }) =>
  Features.useSync(({ index }) => {
    const database = new DatabaseSync(index, { readOnly: true, timeout: 5000 })
    try {
      variables.schema = database
        .prepare(publicTables)
        .all()
        .map(({ sql }) => `${String(sql)};`)
        .join("\n")
      variables.dbpath = index
      return { prompt: args.prompt ?? [...args].join(" ") }
    } finally {
      database.close()
    }
  })
