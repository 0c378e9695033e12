/** How a feature can fail. A binding's type lists only those of these that its feature can raise. */
import * as Data from "effect/Data"
import type { Diagnostic } from "./finding.ts"
import type { Kind } from "./kinds.ts"
import { type Limits, raiseLimit } from "./limits.ts"

/** No such feature, or it has errors, which `diagnostics` then holds. */
export class FeatureNotFound extends Data.TaggedError("FeatureNotFound")<{
  readonly message: string
  readonly feature: string
  readonly kind?: Kind | undefined
  readonly diagnostics: ReadonlyArray<Diagnostic>
}> {}

/** The feature's input, output or errors have changed since the bindings were generated. */
export class StaleBinding extends Data.TaggedError("StaleBinding")<{
  readonly message: string
  readonly feature: string
}> {}

/** The input does not fit the feature's declaration. */
export class InvalidInput extends Data.TaggedError("InvalidInput")<{
  readonly message: string
  readonly feature: string
}> {}

/** The result does not fit the feature's `output:`. */
export class InvalidOutput extends Data.TaggedError("InvalidOutput")<{
  readonly message: string
  readonly feature: string
  readonly value: unknown
}> {}

/** A JavaScript or TypeScript feature threw, or could not be loaded. */
export class JsError extends Data.TaggedError("JsError")<{
  readonly message: string
  readonly feature: string
  readonly cause: unknown
}> {}

export interface ProcessFailure {
  readonly message: string
  readonly feature: string
  /** `null` if a signal ended the process, or it never started. */
  readonly exitCode: number | null
  readonly signal: NodeJS.Signals | null
  readonly stdout: string
  readonly stderr: string
}

/** A YAML action's program failed. */
export class ShellError extends Data.TaggedError("ShellError")<ProcessFailure> {}

/** A Python action failed. */
export class PythonError extends Data.TaggedError("PythonError")<
  ProcessFailure & { readonly traceback: string }
> {}

export type HttpReason =
  | "BadRequest"
  | "Unauthorized"
  | "NotFound"
  | "RateLimited"
  | "BadGateway"
  | "ServerError"
  | "Unreachable"
  | "CutStream"
  | "Silent"
  | "Misconfigured"

/** The model server failed. */
export class HttpError extends Data.TaggedError("HttpError")<{
  readonly message: string
  readonly reason: HttpReason
  readonly status?: number | undefined
  readonly serverMessage?: string | undefined
  /** Milliseconds, from `Retry-After`. */
  readonly retryAfter?: number | undefined
}> {}

/** An MCP server could not be started or reached. */
export class McpError extends Data.TaggedError("McpError")<{
  readonly message: string
  readonly server: string
}> {}

/** A workflow step failed with `reason`. `Effect.catchReason("StepError", "ShellError", …)` picks one. */
export class StepError<Reason = unknown> extends Data.TaggedError("StepError")<{
  readonly message: string
  readonly workflow: string
  /** Counted from 1. A branch has the number of its `parallel`. */
  readonly step: number
  readonly stepName: string
  readonly reason: Reason
}> {}

/** A step's `timeout` ran out. */
export class TimedOut extends Data.TaggedError("TimedOut")<{
  readonly message: string
  readonly millis: number
}> {}

/** Approval was denied, or there was nobody to ask. */
export class Refused extends Data.TaggedError("Refused")<{
  readonly message: string
  readonly feature: string
}> {}

/** The caller's signal fired. */
export class Aborted extends Data.TaggedError("Aborted")<{
  readonly message: string
  readonly cause: unknown
}> {}

/** One of the configurable limits was passed. */
export class LimitExceeded extends Data.TaggedError("LimitExceeded")<{
  readonly message: string
  readonly limit: keyof Limits
  readonly maximum: number
}> {}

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

/** What any call of a binding can fail with. */
export type CallError = FeatureNotFound | StaleBinding | InvalidInput | LimitExceeded | Aborted

/** What a feature that is known only at run time can fail with, besides a TypeScript feature's own errors. */
export type FeatureError =
  | CallError
  | InvalidOutput
  | JsError
  | ShellError
  | PythonError
  | HttpError
  | McpError
  | StepError
  | TimedOut
  | Refused

export const invalidInput = (
  { kind, name }: { readonly kind: string; readonly name: string },
  problem: string,
): InvalidInput =>
  new InvalidInput({ feature: name, message: `Invalid input for ${kind} ${name}: ${problem}` })
