/** A run's first request, found by running it up to there with services that reach nothing outside. */
import * as Context from "effect/Context"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import { showJson } from "../core/text.ts"
import { Project } from "../discovery/project.ts"
import { Approval } from "../execution/approval.ts"
import { Executors, type Running, type RunServices } from "../execution/call.ts"
import { Answers } from "../execution/question.ts"
import { McpClients } from "../execution/services.ts"
import { startOutcome } from "../execution/start.ts"
import { Threads } from "../execution/threads.ts"
import { Model, type ModelRequest, withoutWindow } from "../model/model.ts"
import { Skills } from "../skills/service.ts"
import type { Launch } from "./launch.ts"
import { inert, note, paint, print, printJson } from "./output.ts"
import { failure } from "./root.ts"
import { describePassages } from "./run-report.ts"
import { requestReader } from "./transcript.ts"

/** The request, or what stands in its way. */
type Reached = ModelRequest | string

/** Marks a tool that stands in for one of a server that is not started. */
const unknownParameters = {}

/** `caveats` is told how the real request may differ. */
const harmless = (
  services: Context.Context<RunServices>,
  stopAt: (reached: Reached) => Effect.Effect<never>,
  caveats: Set<string>,
): Context.Context<RunServices> => {
  const lacking = <A>(caveat: string, instead: A): Effect.Effect<A> =>
    Effect.as(
      Effect.sync(() => caveats.add(caveat)),
      instead,
    )
  const skills = Context.get(services, Skills)
  const { embeddings } = Context.get(services, Project).catalog().config
  return services.pipe(
    Context.add(Model, {
      complete: (request) =>
        stopAt({ ...request, tools: request.tools.filter((tool) => tool.parameters !== unknownParameters) }),
      windowOf: () =>
        lacking("The server is not asked for its window, to which the request may be shortened.", undefined),
    }),
    Context.add(Executors, (feature, ...rest) =>
      feature.form === "agent" || feature.form === "workflow" || feature.form === "skill"
        ? Context.get(services, Executors)(feature, ...rest)
        : stopAt(`the ${feature.kind} ${feature.name} would run first`),
    ),
    Context.add(McpClients, {
      toolsOf: ({ name: server, tools = [] }) =>
        lacking(`The MCP server "${server}" is not asked, so its tools and instructions are missing.`, {
          tools: tools.map(({ name }) => ({
            name,
            description: "",
            parameters: unknownParameters,
            call: () => Effect.never,
          })),
          instructions: undefined,
          hasChanged: () => false,
        }),
    }),
    Context.add(Skills, {
      ...skills,
      offer: embeddings
        ? () =>
            lacking("The embedding model is not asked, so the skills that `auto` would list are missing.", [])
        : skills.offer,
    }),
    Context.add(Threads, { ...Context.get(services, Threads), save: () => Effect.void }),
    Context.add(Approval, () => Effect.succeed(true)),
    Context.add(Answers, ({ name }) => stopAt(`the question "${name}" would be asked first`)),
  )
}

export const dryRun: (launch: Launch) => Running<void, unknown> = Effect.fnUntraced(function* (launch) {
  const { feature, input, options, json } = launch
  const services = yield* Effect.context<RunServices>()
  const { secrets, layer } = Context.get(services, Project).catalog().config
  const caveats = new Set(layer ? [`The config's layer is not built, so what it changes is missing.`] : [])
  const stopped = Deferred.makeUnsafe<Reached>()
  // It waits and does not fail, since a `retry` or a `catch` would go on from a failure.
  const stopAt = (reached: Reached) => Effect.andThen(Deferred.succeed(stopped, reached), Effect.never)
  const reached = yield* startOutcome({ kind: feature.kind, name: feature.name }, input, options, {
    checking: "mend",
  }).pipe(
    Effect.as("it ends without asking a model"),
    Effect.provideContext(harmless(services, stopAt, caveats)),
    Effect.withTracerEnabled(false),
    Effect.raceFirst(Deferred.await(stopped)),
  )

  if (typeof reached === "string") {
    if (json) yield* printJson({ request: null, obstacle: reached })
    return yield* failure(`No request of ${feature.name} can be shown: ${reached}.`)
  }
  const request: ModelRequest = JSON.parse(secrets.redact(showJson(withoutWindow(reached))))
  if (json) return yield* printJson({ request, caveats: [...caveats] })
  yield* note(paint("dim", inert(`The first request, of agent ${request.agent}. Nothing is sent.`)))
  yield* print(describePassages(requestReader()(request, 1), ""))
  for (const caveat of caveats) yield* note(paint("yellow", inert(caveat)))
})
