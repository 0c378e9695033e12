/** The keys of an eval file, as written. */
import * as Schema from "effect/Schema"
import { OpenMap, optional, PositiveInt, Scalar, Strings } from "../schema/decode.ts"

const Texts = Schema.Union([Scalar, Schema.Array(Scalar)])

const TextRules = Schema.Struct({
  equals: optional(Scalar, "All of it, but for white space around it."),
  contains: optional(Texts, "Each of these."),
  excludes: optional(Texts, "None of these."),
  matches: optional(Schema.String, "A regular expression, as source or /source/flags."),
})

const Calls = Schema.Array(Schema.Union([Schema.String, Schema.Record(Schema.String, OpenMap)]))

const Judge = Schema.Struct({
  agent: optional(Schema.String, "The agent that judges."),
  action: optional(Schema.String, "The action that judges."),
  with: optional(OpenMap, "Its arguments, which may refer to {input}, {output} and {text}."),
})

export const Expect = Schema.Struct({
  output: optional(Schema.Unknown, "These fields have these values."),
  text: optional(Schema.Union([Texts, TextRules]), "What the result, as text, contains."),
  calls: optional(Calls, "What is called, each perhaps with some of its arguments. [] is nothing."),
  notCalls: optional(Calls, "What is not called."),
  error: optional(Schema.String, "The tag of the error that it fails with."),
  skills: optional(Strings, "The skills that are loaded. [] is none."),
  judge: optional(Schema.Union([Judge, Schema.Array(Judge)]), "Features that say whether the result passes."),
})

const doubles = optional(OpenMap, "Fixed results, by the name of a feature or an MCP server/tool.")

export const CaseEntry = Schema.Struct({
  name: optional(Scalar, "Default: the start of its input."),
  input: optional(Schema.Unknown, "The feature's input. For an agent, text is its prompt."),
  expect: optional(Expect, "What must hold."),
  doubles,
  answers: optional(OpenMap, "Answers to ask steps, by id. Default: what each proposes."),
})

export const EvalFile = Schema.Struct({
  description: optional(Schema.String, "What it measures."),
  agent: optional(Schema.String, "The agent to measure."),
  workflow: optional(Schema.String, "The workflow to measure."),
  action: optional(Schema.String, "The action to measure."),
  trials: optional(PositiveInt, "How often each case runs. Default 1."),
  threshold: optional(
    Schema.Finite.check(Schema.isBetween({ minimum: 0, maximum: 1 })),
    "The pass rate that it must reach, from 0 to 1. Default 1.",
  ),
  concurrency: optional(PositiveInt, "How many trials run at once. Default 4."),
  doubles,
  allow: optional(Strings, "The actions and MCP tools that really run."),
  expect: optional(Expect, "What must hold in every case."),
  cases: Schema.Union([Schema.String, Schema.Array(Schema.Unknown)]).annotate({
    description: "Cases, and the paths of JSON Lines files of them.",
  }),
})
