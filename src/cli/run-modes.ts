/** The ways to run a feature other than once and here: recorded, on the cluster, and as a chat. */
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import { randomBytes } from "node:crypto"
import { relative } from "node:path"
import { createInterface } from "node:readline"
import { isatty } from "node:tty"
import type { ClusterShape } from "../api/cluster/cluster.ts"
import type { ProjectServices } from "../api/effect/features.ts"
import { HttpError, IncompleteReply, McpError, StepError } from "../core/errors.ts"
import { keyOf } from "../core/kinds.ts"
import type { Message } from "../core/message.ts"
import { isInferenceResult } from "../core/result.ts"
import { asText, messageOf } from "../core/text.ts"
import { newestCatalog } from "../discovery/project.ts"
import { type ResumeOptions, Runs } from "../durable/runs.ts"
import { toMessages } from "../execution/edge/turns.ts"
import { Meter, SharedMeter } from "../execution/meter.ts"
import { isReadOnly } from "../platform/files.ts"
import { askLine } from "./approvals.ts"
import { withCluster } from "./cluster.ts"
import { skillsTypedIn } from "./input.ts"
import { explainSuspension, type Launch, launch, printResult } from "./launch.ts"
import { inert, note, paint, print, printJson } from "./output.ts"
import { failure } from "./root.ts"
import { chatName, noteChanged } from "./run-report.ts"

type Mode = Effect.Effect<unknown, unknown, ProjectServices>

const newRunId = (): string => randomBytes(5).toString("hex")

/** Starting an agent afresh would call its tools again. */
const isWorthResuming = (id: string, error: unknown): Effect.Effect<boolean, never, Runs> =>
  error instanceof HttpError || error instanceof IncompleteReply || error instanceof McpError
    ? Effect.match(Runs.show(id), {
        onSuccess: ({ steps }) => steps.some(({ kind, status }) => kind !== "model" && status === "done"),
        onFailure: () => false,
      })
    : Effect.succeed(error instanceof StepError)

export const withResumeHint = (id: string, run: Mode): Mode =>
  Effect.catch(run, (error) =>
    Effect.flatMap(isWorthResuming(id, error), (isWorth) =>
      Effect.fail(
        isWorth
          ? failure(`${messageOf(error)}\n\nOnce that is mended: featuresmith runs resume ${id}`)
          : error,
      ),
    ),
  )

export const record: (
  request: Launch,
  given: {
    readonly runId: string | undefined
    readonly roots: ReadonlyArray<string> | undefined
  } & ResumeOptions,
) => Mode = Effect.fnUntraced(function* (request, { runId, roots, redo }) {
  const { directory, stateDirectory } = (yield* newestCatalog).config
  const isIncidental = runId === undefined && request.feature.form === "agent"
  if (runId === undefined && isReadOnly(stateDirectory)) {
    if (!isIncidental) yield* note("This run is not recorded, since the project is read-only.")
    return yield* launch(request)
  }
  const { feature, input, options } = request
  const features = roots?.map((root) => relative(directory, root))
  const origin = { feature: keyOf(feature), input, options, cwd: relative(directory, "."), features }
  const id = runId ?? newRunId()
  if (runId !== undefined)
    yield* noteChanged(id, yield* Effect.orElseSucceed(Runs.plan(id, { redo }), () => []))
  return yield* withResumeHint(id, launch({ ...request, recording: { id, origin, redo, isIncidental } }))
})

export const awaitResult = (cluster: ClusterShape, id: string, json: boolean): Mode =>
  cluster.await(id, { encoded: true }).pipe(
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
const converse: (request: Launch) => Mode = Effect.fnUntraced(function* (request) {
  const { prompt: opening, ...variables } = Predicate.isObject(request.input) ? request.input : {}
  const piped = isatty(0) ? undefined : createInterface({ input: process.stdin })[Symbol.asyncIterator]()
  const nextLine = piped
    ? Effect.promise(async (): Promise<string | undefined> => (await piped.next()).value)
    : askLine(paint("cyan", "\n> "))
  const { budget } = request.options
  const meter = budget && new Meter(undefined, undefined, budget)
  let history: ReadonlyArray<Message> = []
  if (!piped) yield* note(paint("dim", `Chatting with ${request.feature.name}. Ctrl-D ends.`))
  for (let prompt = opening ?? (yield* nextLine); prompt !== undefined; prompt = yield* nextLine) {
    if (prompt === "") continue
    // The agent's template frames the first message only.
    const options = {
      ...request.options,
      ...(request.options.thread === undefined && { history }),
      isChatMode: history.length > 0,
      ...(!piped && skillsTypedIn([asText(prompt)])),
    }
    const message: Mode = Effect.provideService(
      launch({ ...request, input: { ...variables, prompt }, options }),
      SharedMeter,
      meter,
    )
    const result: unknown = yield* Effect.catchIf(
      message,
      (error) => !piped && (error instanceof HttpError || error instanceof IncompleteReply),
      (error) => note(paint("red", inert(messageOf(error)))),
    )
    if (isInferenceResult(result)) history = toMessages(result.history)
  }
  if (!piped) yield* note("")
})

/** It is recorded as one run, in which each message is stored once. */
export const chatWith: (request: Launch, isRecorded: boolean) => Mode = Effect.fnUntraced(
  function* (request, isRecorded) {
    if (!isRecorded || isReadOnly((yield* newestCatalog).config.stateDirectory))
      return yield* converse(request)
    const recording = { name: chatName(request.feature.name), isIncidental: true }
    return yield* (yield* Runs).record(newRunId(), converse(request), recording)
  },
)
