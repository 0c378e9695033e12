/** Asking before `Edit`, `Write` and `Bash`, so that what is done is what was shown, and is done once. */
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import { chainOf, type FeatureError, Refused } from "../../core/errors.ts"
import type { ChangingTool, Feature } from "../../definition/feature.ts"
import { digest } from "../../platform/digest.ts"
import { type ApprovalRequest, type Preview, requireApproval } from "../approval.ts"
import { type Arguments, type Call, plainOf, type Running } from "../call.ts"
import { atChild, whenReady } from "../journal.ts"
import { mustAsk, previewOf } from "./tools.ts"

export interface Proposal {
  readonly feature: Feature & { readonly name: ChangingTool }
  readonly args: Arguments
  readonly request: ApprovalRequest
  /** It is listed with a `?`, or its step has `approve`, so it asks whatever the config allows. */
  readonly alwaysAsks: boolean
  readonly edit: (input: unknown) => Running<Arguments>
  readonly run: (args: Arguments, call: Call) => Running
}

/** Ends the questions about a file that never rests. */
const mostQuestions = 100

/** The tool itself refuses nothing but a change that is no longer the one approved. */
const isStale = (error: FeatureError): boolean =>
  error._tag === "JsError" && chainOf(error).some((link) => link instanceof Refused)

export const withConsent = (proposal: Proposal, outer: Call): Running => {
  const { feature, args, request } = proposal
  // A step of a workflow that an agent has called does not write from what that agent saw.
  const call = request.toolCallId === undefined ? { ...outer, caller: undefined } : outer
  const { name } = feature
  const { place } = call
  const begun = place?.kept("begun")
  if (place && begun?.text === place.key()) {
    begun.write("")
    const message = `${name} was cut off before, and may have taken effect, so it was not run again; check what it did before you repeat it`
    return Effect.fail(new Refused({ feature: name, message }))
  }

  const run = (given: Arguments, approved: Preview | undefined): Running =>
    whenReady(
      call,
      Effect.suspend(() => {
        if (place) begun?.write(place.key())
        return Effect.tapError(proposal.run(given, { ...call, approved }), () =>
          Effect.sync(() => begun?.write("")),
        )
      }),
    )
  if (!proposal.alwaysAsks && !mustAsk(name, call)) return run(args, undefined)

  const preview = ({ named }: Arguments): Preview | undefined =>
    Result.getOrUndefined(Result.try(() => previewOf(name, named, call)))
  const askAndRun: () => Running = Effect.fnUntraced(function* () {
    const shown = preview(args)
    // With nothing approved, it can only say why it does nothing.
    if (shown === undefined) return yield* run(args, {})
    const seen = JSON.stringify(shown)
    const edit = yield* requireApproval({ ...request, ...shown }, feature, atChild(call, digest(seen)))
    if (edit === undefined) return yield* run(args, shown)
    const edited = yield* proposal.edit(edit.input)
    // The person made the edit in view of the file as it was shown.
    const approved = JSON.stringify(preview(args)) === seen ? preview(edited) : undefined
    return { ...(yield* run(edited, approved ?? {})), edited: plainOf(edited) }
  })
  return Effect.retry(Effect.suspend(askAndRun), { while: isStale, times: mostQuestions })
}
