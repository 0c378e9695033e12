/** The ways to run a feature other than once and here: recorded, on the cluster, and as a chat. */
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import { randomBytes } from "node:crypto"
import { resolve } from "node:path"
import { createInterface } from "node:readline"
import { isatty } from "node:tty"
import type { ClusterShape } from "../api/cluster/client.ts"
import { Features } from "../api/effect/features.ts"
import { HttpError, StepError } from "../core/errors.ts"
import { keyOf } from "../core/kinds.ts"
import { messageOf } from "../core/text.ts"
import { isInferenceResult } from "../execution/agent/result.ts"
import type { HistoryTurn } from "../model/model.ts"
import { isReadOnly } from "../platform/files.ts"
import { askLine } from "./approvals.ts"
import { withCluster } from "./cluster.ts"
import { explainSuspension, type Launch, launch, printResult } from "./launch.ts"
import { writeOrigin } from "./origin.ts"
import { inert, note, paint, print, printJson } from "./output.ts"
import { failure } from "./root.ts"

type Mode = Effect.Effect<unknown, unknown, Features>

const newRunId = (): string => randomBytes(5).toString("hex")

/** A failed step is worth resuming, so its message says how. */
export const withResumeHint = (id: string, run: Mode): Mode =>
  Effect.mapError(run, (error) =>
    error instanceof StepError
      ? failure(`${error.message}\n\nOnce that is mended: featuresmith runs resume ${id}`)
      : error,
  )

export const record: (
  request: Launch,
  runId: string | undefined,
  roots: ReadonlyArray<string> | undefined,
) => Mode = Effect.fnUntraced(function* (request, runId, roots) {
  const { engine } = yield* Features
  const { feature, input, options } = request
  const id = runId ?? newRunId()
  const line = writeOrigin(
    {
      feature: keyOf(feature),
      input,
      options,
      cwd: process.cwd(),
      features: roots?.map((root) => resolve(root)),
    },
    engine.catalog().config,
  )
  const origin = { name: keyOf(feature), text: line && engine.host.redact(line) === line ? line : undefined }
  if (runId === undefined && isReadOnly(engine.catalog().config.stateDirectory)) {
    return yield* Effect.andThen(
      note("This run is not recorded, since the project is read-only."),
      launch(request),
    )
  }
  return yield* withResumeHint(id, launch({ ...request, recording: { id, origin } }))
})

export const awaitResult = (cluster: ClusterShape, id: string, json: boolean): Mode =>
  cluster.await(id).pipe(
    Effect.tapErrorTag("RunSuspended", (suspended) => explainSuspension(suspended, json, " --cluster")),
    Effect.flatMap((result) => printResult(result, json)),
  )

export const submit = (
  { feature, input, options, json }: Launch,
  runId: string | undefined,
  detach: boolean,
): Mode =>
  withCluster((cluster) =>
    Effect.flatMap(
      cluster.submit(keyOf(feature), input, { ...options, runId: runId ?? newRunId() }),
      ({ id }) => {
        if (detach) return json ? printJson({ id }) : print(id)
        return Effect.andThen(note(`Submitted run ${id}`), awaitResult(cluster, id, json))
      },
    ),
  )

/** Each line of stdin is a message, until it ends. */
export const converse: (request: Launch) => Mode = Effect.fnUntraced(function* (request) {
  const { prompt: opening, ...variables } = Predicate.isObject(request.input) ? request.input : {}
  const piped = isatty(0) ? undefined : createInterface({ input: process.stdin })[Symbol.asyncIterator]()
  const nextLine = piped
    ? Effect.promise(async (): Promise<string | undefined> => (await piped.next()).value)
    : askLine(paint("cyan", "\n> "))
  let history: ReadonlyArray<HistoryTurn> = []
  if (!piped) yield* note(paint("dim", `Chatting with ${request.feature.name}. Ctrl-D ends.`))
  for (let prompt = opening ?? (yield* nextLine); prompt !== undefined; prompt = yield* nextLine) {
    if (prompt === "") continue
    // The agent's template frames the first message only.
    const options = { ...request.options, history, isChatMode: history.length > 0 }
    const result: unknown = yield* Effect.catchIf(
      launch({ ...request, input: { ...variables, prompt }, options }),
      (error) => !piped && error instanceof HttpError,
      (error) => note(paint("red", inert(messageOf(error)))),
    )
    if (isInferenceResult(result)) history = result.history
  }
  if (!piped) yield* note("")
})
