/** `featuresmith/embed`: what `features.embed.ts` imports. */
import * as jsonSchema from "@cfworker/json-schema"
import * as sqlite from "@effect/sql-sqlite-node/SqliteClient"
import { type Embedded, embedded as catalogOf, type EmbeddedCatalog } from "../../discovery/embedded.ts"
import { supplyLibrary } from "../../platform/libraries.ts"

export type { EmbeddedCatalog }

export const embedded = (data: Embedded): EmbeddedCatalog => {
  supplyLibrary("@cfworker/json-schema", jsonSchema)
  supplyLibrary("@effect/sql-sqlite-node/SqliteClient", sqlite)
  return catalogOf(data)
}
