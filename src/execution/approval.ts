/** Asking a person, for a `tool?`, a step with `approve: true`, and the tools that change the workspace. */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import { Refused } from "../core/errors.ts"
import { tryText } from "../core/text.ts"
import type { Feature } from "../definition/feature.ts"
import { type Arguments, type Call, plainOf } from "./call.ts"

export const ApprovalRequest = Schema.Struct({
  /** A feature's kind, `mcp`, or `ask` for a question. */
  kind: Schema.String,
  name: Schema.String,
  /** Exactly what it will be called with. For a question, its default. */
  input: Schema.Unknown,
  question: Schema.optionalKey(
    Schema.Struct({
      prompt: Schema.String,
      /** The JSON Schema of the answer. */
      schema: Schema.Unknown,
      /** Why the answer before was refused. */
      problem: Schema.optionalKey(Schema.String),
    }),
  ),
  /** For a YAML action and for `Bash`: the program and all its arguments. */
  command: Schema.optionalKey(Schema.Array(Schema.String)),
  /** For `Edit` and `Write`: the change, as a unified diff. */
  diff: Schema.optionalKey(Schema.String),
  /** For those two and `Bash`: the workspace. */
  folder: Schema.optionalKey(Schema.String),
  /** The agent or workflow that wants to run it. */
  from: Schema.String,
  /** The model's call, when the request is for a tool. */
  toolCallId: Schema.optionalKey(Schema.String),
})
export type ApprovalRequest = typeof ApprovalRequest.Type

/** What a request shows of its effect. */
export type Preview = Pick<ApprovalRequest, "diff" | "command" | "folder">

/** Yes or no; yes, but with this input; or no, with words for the model. */
export const Verdict = Schema.Union([
  Schema.Boolean,
  Schema.Struct({ input: Schema.Unknown }),
  Schema.Struct({ feedback: Schema.String }),
])
export type Verdict = typeof Verdict.Type

export const isYes = (verdict: Verdict): boolean =>
  verdict === true || Predicate.hasProperty(verdict, "input")

export type Approver = (request: ApprovalRequest) => Effect.Effect<Verdict>

export class Approval extends Context.Service<Approval, Approver>()("featuresmith/Approval") {
  /** Answers the approval requests of every run that it is provided to. */
  static layer(this: void, approver: Approver): Layer.Layer<Approval> {
    return Layer.succeed(Approval, approver)
  }
}

export const withApprover = <A, E, R>(
  effect: Effect.Effect<A, E, R>,
  approver: Approver | undefined,
): Effect.Effect<A, E, R> => (approver ? Effect.provideService(effect, Approval, approver) : effect)

export const requestFor = (feature: Feature, args: Arguments, from: string): ApprovalRequest => ({
  kind: feature.kind,
  name: feature.name,
  input: plainOf(args),
  from,
  ...(feature.form === "command" && {
    command: [feature.program, ...feature.args, ...args.values.map((value) => Result.merge(tryText(value)))],
  }),
})

/** Gives the edited input, if there is one. */
export const requireApproval = (
  request: ApprovalRequest,
  feature: Feature | undefined,
  call: Call,
): Effect.Effect<{ readonly input: unknown } | undefined, Refused> =>
  Effect.withFiber((fiber) => {
    const approver = Context.getOrUndefined(fiber.context, Approval)
    const ask = approver && Effect.suspend(() => approver(request))
    const refuse = (why: string): Effect.Effect<never, Refused> =>
      Effect.fail(new Refused({ feature: request.name, message: `${request.name} was refused: ${why}` }))
    const decision = call.place ? call.place.decide(request, feature, call, ask) : ask
    if (decision === undefined) return refuse("it needs approval, and there is nobody to ask")
    return Effect.flatMap(decision, (verdict) => {
      if (verdict === true) return Effect.undefined
      if (verdict !== false && "input" in verdict) return Effect.succeed(verdict)
      const feedback = verdict && verdict.feedback
      return refuse(feedback ? `the user denied approval, and says: ${feedback}` : "the user denied approval")
    })
  })
