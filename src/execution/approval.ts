/** Asking a person, for a `tool?` and for a step with `approve: true`. */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { Refused } from "../core/errors.ts"
import type { Feature } from "../definition/feature.ts"
import { type Arguments, argvOf } from "./arguments.ts"
import type { ApprovalRequest, Call } from "./call.ts"

export type Approver = (request: ApprovalRequest) => Effect.Effect<boolean>

export const CurrentApprover: Context.Reference<Approver | undefined> = Context.Reference<
  Approver | undefined
>("featuresmith/Approver", {
  defaultValue: () => undefined,
})

export const Approval: {
  /** Answers the approval requests of every run that it is provided to. */
  readonly layer: (approver: Approver) => Layer.Layer<never>
} = { layer: (approver) => Layer.succeed(CurrentApprover, approver) }

export const requestFor = (feature: Feature, args: Arguments, from: string): ApprovalRequest => ({
  kind: feature.kind,
  name: feature.name,
  input: args.plain,
  from,
  ...(feature.form === "command" && { command: [feature.program, ...feature.args, ...argvOf(args)] }),
})

export const requireApproval = (
  request: ApprovalRequest,
  feature: Feature | undefined,
  call: Call,
): Effect.Effect<void, Refused> =>
  Effect.withFiber((fiber) => {
    const approver = fiber.getRef(CurrentApprover)
    const ask = approver && Effect.suspend(() => approver(request))
    const refuse = (why: string): Effect.Effect<never, Refused> =>
      Effect.fail(new Refused({ feature: request.name, message: `${request.name} was refused: ${why}` }))
    const decision = call.journal?.decide(request, feature, call, ask) ?? ask
    if (decision === undefined) return refuse("it needs approval, and there is nobody to ask")
    return Effect.flatMap(decision, (approved) =>
      approved ? Effect.void : refuse("the user denied approval"),
    )
  })
