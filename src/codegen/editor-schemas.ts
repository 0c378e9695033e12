/** JSON Schemas for editors, derived from the Schemas that validate the files. */
import * as Schema from "effect/Schema"
import { join } from "node:path"
import { AgentFile } from "../definition/agent-file.ts"
import { CommandFile } from "../definition/command.ts"
import { ConfigFile } from "../definition/config-file.ts"
import { CaseEntry, EvalFile } from "../definition/eval-file.ts"
import { McpEntry } from "../definition/mcp-servers.ts"
import { toolFields } from "../definition/tool.ts"
import { askFields, blockFields, stepFields } from "../definition/step-file.ts"
import { WorkflowFile } from "../definition/workflow.ts"
import { writeAtomically } from "../platform/files.ts"
import { optional, Strings } from "../schema/decode.ts"
import { keywordsWith } from "../schema/json-schema.ts"

// Discovery decodes arguments and steps one by one, to report each fault. An editor wants them in place.
const Written: Schema.Codec<unknown> = Schema.Struct({
  ...keywordsWith(Schema.suspend(() => Written)),
  required: optional(
    Schema.Union([Schema.Boolean, Schema.Array(Schema.String)]),
    "Whether it must be given.",
  ),
}).annotate({ identifier: "JsonSchema" })
const declarations = {
  tool: Schema.optionalKey(
    Schema.Struct({
      ...toolFields,
      arguments: Schema.optionalKey(Schema.Record(Schema.String, Schema.Union([Written, Schema.String]))),
    }),
  ),
  output: optional(Written, "The JSON Schema of the result, enforced at run time."),
}
const Steps = Schema.Array(Schema.suspend((): Schema.Codec<unknown> => Step))
const Step: Schema.Codec<unknown> = Schema.Struct({
  ...stepFields,
  ...blockFields(Steps),
  ask: optional(
    Schema.Struct({ ...askFields, output: optional(Written, "The JSON Schema of the answer.") }),
    "Asks a person for a value.",
  ),
}).annotate({ identifier: "Step" })
const Hooks = Schema.Struct({ before: Schema.optionalKey(Steps), after: Schema.optionalKey(Steps) })

const mcp = optional(
  Schema.Union([Schema.Record(Schema.String, McpEntry), Strings]),
  "MCP servers by name, or a list of those in .mcp.json.",
)

const files = {
  agent: Schema.Struct({ ...AgentFile.fields, ...declarations, workflow: Schema.optionalKey(Hooks), mcp }),
  workflow: Schema.Struct({ ...WorkflowFile.fields, ...declarations, steps: Steps }),
  action: Schema.Struct({ ...CommandFile.fields, ...declarations }),
  eval: Schema.Struct({
    ...EvalFile.fields,
    cases: Schema.Union([Schema.String, Schema.Array(Schema.Union([CaseEntry, Schema.String]))]),
  }),
  config: ConfigFile,
}

export const writeEditorSchemas = (folder: string): void => {
  for (const [name, file] of Object.entries(files)) {
    const { schema, definitions } = Schema.toJsonSchemaDocument(file, { onExcessProperty: "error" })
    const document = {
      $schema: "http://json-schema.org/draft-07/schema#",
      title: `featuresmith ${name}`,
      ...schema,
      $defs: definitions,
    }
    writeAtomically(join(folder, `${name}.json`), `${JSON.stringify(document, null, 2)}\n`)
  }
}
