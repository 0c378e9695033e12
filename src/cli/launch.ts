/** Runs a feature for `run` and `runs resume`: recorded if it should be, with progress, approvals and its result. */
import * as Effect from "effect/Effect"
import { identity } from "effect/Function"
import * as Result from "effect/Result"
import type { ProjectServices } from "../api/effect/features.ts"
import { mapPlain } from "../core/plain.ts"
import { isInferenceResult, substanceOf } from "../core/result.ts"
import { asIndentedText, asJson, messageOf, wholeText } from "../core/text.ts"
import type { Feature } from "../definition/feature.ts"
import { newestCatalog } from "../discovery/project.ts"
import { RunSuspended } from "../durable/errors.ts"
import { type RecordOptions, Runs } from "../durable/runs.ts"

import type { Running } from "../execution/call.ts"
import { listen } from "../execution/observe.ts"
import type { RunOptions } from "../execution/options.ts"
import { startOutcome } from "../execution/start.ts"
import { describeWaiting, withTerminal } from "./approvals.ts"
import { makeDisplay } from "./display.ts"
import { divertStdout, inert, note, paint, print, printJson } from "./output.ts"
import { failure, type Stop } from "./root.ts"

export interface Launch {
  readonly feature: Feature
  readonly input: unknown
  readonly options: RunOptions
  readonly recording?: ({ readonly id: string } & RecordOptions) | undefined
  readonly yes: boolean
  readonly json: boolean
}

/** Text as it is and anything else as JSON. Only `json` keeps the usage and history around an agent's reply. */
export const printResult = (result: unknown, json: boolean): Effect.Effect<void, Stop> => {
  const written = Result.try({
    try: () => (json ? asJson(result, 2) : asIndentedText(mapPlain(result, substanceOf))),
    catch: messageOf,
  })
  return Result.match(Result.flatMap(written, wholeText), {
    onFailure: (why) =>
      Effect.fail(failure(`The run has finished, but its result cannot be printed: ${why}`)),
    onSuccess: (text) => (text ? print(process.stdout.isTTY ? inert(text) : text) : Effect.void),
  })
}

export const explainSuspension = (
  { runId, approvals }: RunSuspended,
  json: boolean,
  flags = "",
): Effect.Effect<void> =>
  note(
    [
      `${paint("yellow", `Waiting for ${approvals.some(({ question }) => question) ? "an answer" : "approval"}`)} in run ${runId}:`,
      ...describeWaiting(approvals),
      [
        ...(approvals.some(({ question }) => question) ? [`answer ${runId} VALUE`] : []),
        ...(approvals.some(({ question, input }) => !question || input !== null) ? [`approve ${runId}`] : []),
        `reject ${runId}`,
      ]
        .map((command) => `  featuresmith runs ${command}${flags}`)
        .join("\n"),
    ].join("\n\n"),
  ).pipe(Effect.andThen(json ? printJson({ status: "waiting", runId, approvals }) : Effect.void))

export const launch: (launch: Launch) => Effect.Effect<unknown, unknown, ProjectServices> = Effect.fnUntraced(
  function* ({ feature, input, options, recording, yes, json }) {
    // A cmd is a program in its own right, and the terminal is its own.
    const ownsTerminal = feature.kind === "cmd" && !json
    if (!ownsTerminal) divertStdout()
    const streams =
      feature.form === "agent" &&
      !json &&
      !feature.output &&
      !feature.code?.output &&
      feature.after.length === 0
    const display =
      process.stdout.isTTY && process.stderr.isTTY && !ownsTerminal
        ? makeDisplay(yield* newestCatalog, { streams })
        : undefined

    const started = startOutcome({ kind: feature.kind, name: feature.name }, input, options, {
      checking: "mend",
    })
    const run = Effect.map(started, ({ value }) => value)
    const recorded: Running<unknown, unknown> = recording
      ? (yield* Runs).record(recording.id, run, recording)
      : run

    let streamed: string | undefined
    const result = yield* withTerminal(
      display ? listen(display.listener)(recorded) : recorded,
      yes,
      display?.pause ?? identity,
    ).pipe(
      Effect.ensuring(Effect.sync(() => (streamed = display?.finish()))),
      Effect.tapError((error) =>
        error instanceof RunSuspended ? explainSuspension(error, json) : Effect.void,
      ),
    )
    if (!(isInferenceResult(result) && result.text === streamed)) yield* printResult(result, json)
    if (isInferenceResult(result) && result.finishReason === "length")
      yield* note(paint("yellow", "The reply was cut at the token limit."))
    return result
  },
)
