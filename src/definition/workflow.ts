/** Workflow files. */
import * as Schema from "effect/Schema"
import type { Finding } from "../core/finding.ts"
import { decoder, optional } from "../schema/decode.ts"
import type { Workflow } from "./feature.ts"
import { Steps } from "./step-file.ts"
import { readSteps } from "./steps.ts"
import { declarationFields, labels, readDeclaration } from "./tool.ts"

export const WorkflowFile = Schema.Struct({
  ...declarationFields,
  title: optional(Schema.String, "What the workflow does."),
  steps: Steps.check(Schema.isMinLength(1, { expected: "at least one step" })),
  result: optional(Schema.Unknown, "What the workflow returns. Defaults to the last step's result."),
})

const decode = decoder(WorkflowFile, { lenient: labels })

export const readWorkflow = (value: unknown, findings: Array<Finding>): Workflow | undefined => {
  const file = decode(value, findings)
  if (file === undefined) return undefined
  const declaration = readDeclaration(file, findings)
  return {
    form: "workflow",
    ...declaration,
    description: declaration.description ?? file.title,
    steps: readSteps(file.steps, ["steps"], findings),
    result: file.result ?? undefined,
  }
}
