/** A step as a file writes it. */
import * as Schema from "effect/Schema"
import { OpenMap, optional, PositiveInt, TimeSpan } from "../schema/decode.ts"
import { piecesOf, soleReference, stepId } from "./reference.ts"

export const Steps = Schema.Array(Schema.Unknown)

const OneReference = Schema.String.check(
  Schema.makeFilter((text) => soleReference(piecesOf(text)) !== undefined, {
    expected: 'exactly one reference, such as "{step.field}" (logic belongs in an adaptater)',
  }),
)

const Id = Schema.String.check(
  Schema.makeFilter((id) => stepId.test(id) && id !== "input" && id !== "item", {
    expected: 'a name of letters, digits, "-" and "_", other than "input" and "item"',
  }),
)

export const askFields = {
  prompt: Schema.String.annotate({ description: "The question." }),
  default: optional(Schema.Unknown, "The answer that is proposed."),
  output: optional(Schema.Unknown, "The JSON Schema of the answer. Default: a string."),
}

/** The keys that hold steps. Discovery decodes those one by one, and an editor wants them in place. */
export const blockFields = <S extends Schema.Top>(steps: S) => ({
  parallel: optional(steps, "Steps that run at the same time."),
  steps: optional(steps, "Steps that run in turn, as one."),
  cases: optional(Schema.Record(Schema.String, steps), "The steps for each value of switch."),
  default: optional(steps, "The steps for any other value of switch."),
  repeat: optional(steps, "Steps that run round after round. They see the round before as {previous}."),
  catch: optional(
    Schema.Union([steps, Schema.Literal("keep")]),
    "Steps that run in place of a failure, and see its {error}; or keep, for a value or an error.",
  ),
})

export const stepFields = {
  action: optional(Schema.String, "The action to run."),
  agent: optional(Schema.String, "The agent to run."),
  adaptater: optional(Schema.String, "The adaptater to run."),
  cmd: optional(Schema.String, "The cmd to run."),
  workflow: optional(Schema.String, "The workflow to run."),
  task: optional(Schema.String, "Same as agent."),
  command: optional(Schema.String, "Same as cmd."),
  ...blockFields(Steps),
  switch: optional(OneReference, "The value that picks one of the cases."),
  until: optional(OneReference, "Ends repeat once this value is truthy after a round."),
  max: optional(PositiveInt, "The most rounds of repeat."),
  only: optional(
    Schema.Array(Schema.String).check(Schema.isMinLength(1, { expected: "at least one tag" })),
    "The tags of the errors that catch takes.",
  ),
  ask: optional(Schema.Struct(askFields), "Asks a person for a value."),
  id: optional(Id, "The name by which later steps refer to this step's result."),
  with: optional(Schema.Union([OpenMap, Steps]), "The arguments. Without it, the step gets the context."),
  if: optional(Schema.Union([OneReference, Schema.Boolean]), "Runs the step only if this value is truthy."),
  unless: optional(Schema.Union([OneReference, Schema.Boolean]), "Skips the step if this value is truthy."),
  each: optional(Schema.Union([OneReference, Steps]), "Runs the step for each {item} of this list."),
  concurrency: optional(PositiveInt, "How many items of each run at once. Default 1."),
  retry: optional(Schema.Natural, "Further attempts after a failure, with back-off."),
  timeout: optional(TimeSpan, "The time allowed for each attempt, such as `2 minutes`."),
  model: optional(Schema.String, "The model for this step's agent."),
  backend: optional(Schema.String, "The backend for this step's agent."),
  thread: optional(
    Schema.Union([Schema.String, Schema.Literal(true)]),
    "The thread that its agent continues; true for the call's own.",
  ),
  approve: optional(Schema.Boolean, "Asks a person before the step runs."),
}
