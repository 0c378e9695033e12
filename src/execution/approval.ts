/** Asking a person, for a `tool?` and for a step with `approve: true`. */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import { Refused } from "../core/errors.ts"
import { tryText } from "../core/text.ts"
import type { Feature } from "../definition/feature.ts"
import { type Arguments, type Call, plainOf } from "./call.ts"

export const ApprovalRequest = Schema.Struct({
  /** A feature's kind, or `mcp`. */
  kind: Schema.String,
  name: Schema.String,
  /** Exactly what it will be called with. */
  input: Schema.Unknown,
  /** For a YAML action: the program and all its arguments. */
  command: Schema.optionalKey(Schema.Array(Schema.String)),
  /** The agent or workflow that wants to run it. */
  from: Schema.String,
  /** The model's call, when the request is for a tool. */
  toolCallId: Schema.optionalKey(Schema.String),
})
export type ApprovalRequest = typeof ApprovalRequest.Type

export type Approver = (request: ApprovalRequest) => Effect.Effect<boolean>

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

export const requireApproval = (
  request: ApprovalRequest,
  feature: Feature | undefined,
  call: Call,
): Effect.Effect<void, Refused> =>
  Effect.withFiber((fiber) => {
    const approver = Context.getOrUndefined(fiber.context, Approval)
    const ask = approver && Effect.suspend(() => approver(request))
    const refuse = (why: string): Effect.Effect<never, Refused> =>
      Effect.fail(new Refused({ feature: request.name, message: `${request.name} was refused: ${why}` }))
    const decision = call.place ? call.place.decide(request, feature, call, ask) : ask
    if (decision === undefined) return refuse("it needs approval, and there is nobody to ask")
    return Effect.flatMap(decision, (approved) =>
      approved ? Effect.void : refuse("the user denied approval"),
    )
  })
