/** How a feature can fail. A binding's type lists only those of these that its feature can raise. */
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import * as Schema from "effect/Schema"
import { Diagnostic } from "./finding.ts"
import { kinds } from "./kinds.ts"
import { defaultLimits, type Limits, raiseLimit } from "./limits.ts"
import { Usage } from "./result.ts"

const about = { message: Schema.String, feature: Schema.String }

/** No such feature, or it has errors, which `diagnostics` then holds. */
export class FeatureNotFound extends Schema.TaggedError<FeatureNotFound>()("FeatureNotFound", {
  ...about,
  kind: Schema.optional(Schema.Literals(kinds)),
  diagnostics: Schema.Array(Diagnostic),
}) {}

/** The feature's input, output or errors have changed since the bindings were generated. */
export class StaleBinding extends Schema.TaggedError<StaleBinding>()("StaleBinding", about) {}

/** The input does not fit the feature's declaration. */
export class InvalidInput extends Schema.TaggedError<InvalidInput>()("InvalidInput", about) {}

/** The result does not fit the feature's `output:`. */
export class InvalidOutput extends Schema.TaggedError<InvalidOutput>()("InvalidOutput", {
  ...about,
  value: Schema.Unknown,
}) {}

/** A JavaScript or TypeScript feature threw, or could not be loaded. */
export class JsError extends Schema.TaggedError<JsError>()("JsError", { ...about, cause: Schema.Defect() }) {}

const processFields = {
  ...about,
  /** `null` if a signal ended the process, or it never started. */
  exitCode: Schema.NullOr(Schema.Int),
  signal: Schema.NullOr(Schema.String),
  stdout: Schema.String,
  stderr: Schema.String,
}
export type ProcessFailure = Schema.Struct.Type<typeof processFields>

/** A YAML action's program failed. */
export class ShellError extends Schema.TaggedError<ShellError>()("ShellError", processFields) {}

/** A Python action failed. */
export class PythonError extends Schema.TaggedError<PythonError>()("PythonError", {
  ...processFields,
  traceback: Schema.String,
}) {}

/** The model server failed. */
export class HttpError extends Schema.TaggedError<HttpError>()("HttpError", {
  message: Schema.String,
  reason: Schema.Literals([
    "BadRequest",
    "Unauthorized",
    "NotFound",
    "RateLimited",
    "BadGateway",
    "ServerError",
    "Unreachable",
    "CutStream",
    "Silent",
    "Misconfigured",
  ]),
  status: Schema.optional(Schema.Number),
  serverMessage: Schema.optional(Schema.String),
  /** Milliseconds, as the server asks. */
  retryAfter: Schema.optional(Schema.Number),
}) {}
export type HttpReason = HttpError["reason"]

/** The model's reply was cut at the token limit, filtered or refused. No tool call in it has run. */
export class IncompleteReply extends Schema.TaggedError<IncompleteReply>()("IncompleteReply", {
  ...about,
  reason: Schema.Literals(["length", "content_filter", "refusal"]),
  /** What it had said so far. */
  text: Schema.String,
}) {}

/** The conversation does not fit the model's window, even with all hidden that can be. */
export class ContextOverflow extends Schema.TaggedError<ContextOverflow>()("ContextOverflow", {
  ...about,
  /** In tokens, where it is known. */
  window: Schema.optional(Schema.Number),
}) {}

/** The call's `budget` is spent. */
export class BudgetExceeded extends Schema.TaggedError<BudgetExceeded>()("BudgetExceeded", {
  message: Schema.String,
  limit: Schema.Literals(["tokens", "cost"]),
  maximum: Schema.Number,
  /** What has been spent. */
  usage: Usage,
}) {}

/** A file or database of ours could not be read or written. */
export class StorageError extends Schema.TaggedError<StorageError>()("StorageError", {
  message: Schema.String,
  path: Schema.String,
  cause: Schema.optional(Schema.Defect()),
}) {}

/** An MCP server could not be started or reached. */
export class McpError extends Schema.TaggedError<McpError>()("McpError", {
  message: Schema.String,
  server: Schema.String,
}) {}

/** A step's `timeout` ran out. */
export class TimedOut extends Schema.TaggedError<TimedOut>()("TimedOut", {
  message: Schema.String,
  millis: Schema.Number,
}) {}

/** A `repeat` has had its `max` rounds, and its `until` does not hold. */
export class RoundsExceeded extends Schema.TaggedError<RoundsExceeded>()("RoundsExceeded", {
  message: Schema.String,
  max: Schema.Int,
  /** The last round's results, by id. */
  last: Schema.Record(Schema.String, Schema.Unknown),
}) {}

/** Approval or an answer was denied, or there was nobody to ask. */
export class Refused extends Schema.TaggedError<Refused>()("Refused", about) {}

/** The caller's signal fired. */
export class Aborted extends Schema.TaggedError<Aborted>()("Aborted", {
  message: Schema.String,
  cause: Schema.Defect(),
}) {}

/** One of the configurable limits was passed. */
export class LimitExceeded extends Schema.TaggedError<LimitExceeded>()("LimitExceeded", {
  message: Schema.String,
  limit: Schema.Literals(Record.keys(defaultLimits)),
  maximum: Schema.Number,
}) {}

/** A workflow step failed with `reason`. `Effect.catchReason("StepError", "ShellError", …)` picks one. */
export class StepError<Reason = unknown> extends Schema.TaggedError<StepError>()("StepError", {
  message: Schema.String,
  workflow: Schema.String,
  /** Counted from 1. A branch has the number of its `parallel`. */
  step: Schema.Int,
  stepName: Schema.String,
  // A TypeScript feature may fail with errors of its own.
  reason: Schema.suspend((): Schema.Codec<unknown> => Schema.Union([FeatureError, Schema.Defect()])),
}) {
  declare readonly reason: Reason
}

/** What any call of a binding can fail with. */
export type CallError =
  | FeatureNotFound
  | StaleBinding
  | InvalidInput
  | LimitExceeded
  | BudgetExceeded
  | StorageError
  | Aborted

/** What a feature that is known only at run time can fail with, besides a TypeScript feature's own errors. */
export const FeatureError = Schema.Union([
  FeatureNotFound,
  StaleBinding,
  InvalidInput,
  LimitExceeded,
  Aborted,
  InvalidOutput,
  JsError,
  ShellError,
  PythonError,
  HttpError,
  IncompleteReply,
  ContextOverflow,
  BudgetExceeded,
  StorageError,
  McpError,
  StepError,
  TimedOut,
  RoundsExceeded,
  Refused,
])
export type FeatureError = typeof FeatureError.Type

type Subject = { readonly kind: string; readonly name: string }

export const invalidInput = ({ kind, name }: Subject, problem: string): InvalidInput =>
  new InvalidInput({ feature: name, message: `Invalid input for ${kind} ${name}: ${problem}` })

export const invalidOutput = ({ kind, name }: Subject, problem: string, value: unknown): InvalidOutput =>
  new InvalidOutput({ feature: name, value, message: `Invalid output from ${kind} ${name}: ${problem}` })

/** `what` ends before the figure: "the agent took more turns than". */
export const limitExceeded = (limits: Limits, limit: keyof Limits, what: string): LimitExceeded =>
  new LimitExceeded({
    limit,
    maximum: limits[limit],
    message: `${what} the limit of ${limits[limit]}; ${raiseLimit(limit)}`,
  })

/** An error and those that it wraps, through steps and scripts. */
export const chainOf = (error: unknown): ReadonlyArray<unknown> => {
  const chain = new Set([error])
  for (const link of chain) {
    if (link instanceof StepError) chain.add(link.reason)
    else if (link instanceof Error) chain.add(link.cause)
  }
  return [...chain]
}

export const tagOf = (error: unknown): string =>
  Predicate.hasProperty(error, "_tag") ? String(error._tag) : "Error"
