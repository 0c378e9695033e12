/** What `featuresmith mcp` serves: the project's tools, and its skills as prompts and resources. */
import {
  type CallToolResult,
  ProtocolError,
  ProtocolErrorCode,
  ResourceNotFoundError,
  Server,
  type Tool,
} from "@modelcontextprotocol/server"
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import { memoize } from "effect/Function"
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import type { Listener } from "../../core/events.ts"
import { didYouMean } from "../../core/suggest.ts"
import { asJson, asText, messageOf } from "../../core/text.ts"
import type { Feature } from "../../definition/feature.ts"
import type { Catalog } from "../../discovery/catalog.ts"
import { toolOrder } from "../../discovery/entry.ts"
import type { Running } from "../../execution/call.ts"
import { loadFeature } from "../../execution/declared.ts"
import { listen } from "../../execution/observe.ts"
import { asTool, callAsTool, wireName } from "../../execution/tool.ts"
import { version } from "../../platform/package.ts"
import { type JsonSchema, objectSchema } from "../../schema/json-schema.ts"
import { folderOf, readSkillBody } from "../../skills/body.ts"
import { isForModels } from "../../skills/reach.ts"
import { withElicitation } from "./elicit.ts"
import { type Caller, roundTrips } from "./rounds.ts"

export interface Offering {
  readonly catalog: () => Catalog
  /** Features to serve besides the project's own tools: built-ins, or those of plugins. */
  readonly also: ReadonlyArray<string>
  readonly variables: Readonly<Record<string, unknown>>
  /** Runs in the server's scope, which ends the calls in flight when it closes. */
  readonly run: <A>(effect: Running<A, never>, options: { readonly signal: AbortSignal }) => Promise<A>
}

const isOwn = ({ kind, name }: Feature, catalog: Catalog): boolean =>
  catalog.election.winners[kind].get(name)?.file.root.origin === "project"

export const servedTools = (catalog: Catalog, also: ReadonlyArray<string>): Map<string, Feature> => {
  const own = toolOrder
    .flatMap((kind) => catalog.features(kind))
    .filter((feature) => feature.tool && isOwn(feature, catalog))
  const named = also
    .flatMap((name) => catalog.identify(name).slice(0, 1))
    .flatMap((id) => catalog.usable(id) ?? [])
  const tools = new Map<string, Feature>()
  for (const feature of new Set([...own, ...named]))
    tools.set(wireName(feature.name, tools, feature.kind), feature)
  return tools
}

/** Structured content is an object, so any other output goes under `result`. */
const declaredOutput = (
  feature: Feature,
): { readonly schema: JsonSchema; readonly wrapped: boolean } | undefined => {
  const output = feature.loaded?.output?.settledJson ?? feature.output
  if (output === undefined || (feature.form === "agent" && feature.after.length > 0)) return undefined
  return output.type === "object"
    ? { schema: output, wrapped: false }
    : { schema: objectSchema([{ name: "result", required: true, schema: output }]), wrapped: true }
}

const describe = (name: string, feature: Feature, catalog: Catalog): Tool => {
  const { description, parameters } = asTool(feature, catalog)
  return JSON.parse(
    JSON.stringify({
      name,
      description,
      inputSchema: parameters,
      outputSchema: declaredOutput(feature)?.schema,
    }),
  )
}

const resultOf = (feature: Feature, value: unknown, redact: (text: string) => string): CallToolResult => {
  const text = redact(asText(value))
  const output = declaredOutput(feature)
  const structured: unknown = output && JSON.parse(redact(asJson(output.wrapped ? { result: value } : value)))
  return {
    content: [{ type: "text", text }],
    ...(Predicate.isObject(structured) && { structuredContent: structured }),
  }
}

const heartbeatMillis = 5000

/** Steps and tool calls are progress; a heartbeat between them keeps a client from timing a slow call out. */
const withProgress = <A, E>({ request }: Caller, effect: Running<A, E>): Running<A, E> => {
  if (request()?._meta?.progressToken === undefined) return effect
  let progress = 0
  const report = (message: string): void => {
    const open = request()
    const progressToken = open?._meta?.progressToken
    if (progressToken === undefined) return
    open
      ?.notify({ method: "notifications/progress", params: { progressToken, progress: ++progress, message } })
      .catch(() => {})
  }
  const listener: Listener = (event) => {
    if (event._tag === "StepStart") report(`${event.from}: ${event.step.label}`)
    if (event._tag === "TurnStart") report(`${event.from}: asking the model`)
    if (event._tag === "ToolCall") report(`${event.from}: calling ${event.call.name}`)
  }
  const heartbeat = Effect.forever(
    Effect.andThen(
      Effect.sync(() => report("running")),
      Effect.sleep(heartbeatMillis),
    ),
  )
  return Effect.raceFirst(heartbeat, listen(listener)(effect))
}

const skillUri = (name: string): string => `skill://${encodeURIComponent(name)}/SKILL.md`

export const serverFactory = ({ catalog, also, variables, run }: Offering): (() => Server) => {
  const servedIn = memoize((current: Catalog) => servedTools(current, also))
  const tools = (): Map<string, Feature> => servedIn(catalog())
  const { redact } = catalog().config.secrets
  const skills = (): Array<Feature> =>
    catalog()
      .features("skill")
      .filter((skill) => isOwn(skill, catalog()))
  const skillNamed = (name: string): Feature | undefined => {
    const skill = catalog().usable({ kind: "skill", name })
    return skill && isOwn(skill, catalog()) ? skill : undefined
  }
  const unknown = (what: string, name: string, known: Iterable<string>): ProtocolError =>
    new ProtocolError(
      ProtocolErrorCode.InvalidParams,
      [`No ${what} is named "${name}"`, didYouMean(name, known) ?? []].flat().join("; "),
    )

  const converse = roundTrips()

  return () => {
    const changing = { listChanged: true }
    const server = new Server(
      { name: "featuresmith", version },
      { capabilities: { tools: changing, prompts: changing, resources: changing } },
    )

    server.setRequestHandler("tools/list", async (_, { mcpReq }) => {
      const current = catalog()
      const described = Effect.forEach(tools(), ([name, feature]) =>
        loadFeature(feature, current).pipe(
          Effect.map((loaded) => [describe(name, loaded, current)]),
          Effect.catch(({ message }) => Effect.as(Effect.logError(message), [])),
        ),
      )
      return { tools: (await run(described, { signal: mcpReq.signal })).flat() }
    })
    server.setRequestHandler("tools/call", ({ params }, context) =>
      converse(server, context, async (caller) => {
        const feature = tools().get(params.name)
        if (feature === undefined) throw unknown("tool", params.name, tools().keys())
        const call = Effect.gen(function* () {
          const loaded = yield* loadFeature(feature, catalog())
          const value = yield* callAsTool(loaded, params.arguments ?? {}, { variables })
          return yield* Effect.try({ try: () => resultOf(loaded, value, redact), catch: messageOf })
        }).pipe(Effect.tapDefect((defect) => Effect.logError(redact(Cause.pretty(Cause.die(defect))))))
        const exit = await run(
          Effect.exit(withProgress(caller, withElicitation(call, caller.elicit, redact))),
          { signal: caller.signal },
        )
        if (Exit.isSuccess(exit)) return exit.value
        const text = Cause.hasDies(exit.cause)
          ? `${params.name} ended with a defect, which is in the server's log`
          : redact(messageOf(Cause.squash(exit.cause)))
        return { isError: true, content: [{ type: "text", text }] }
      }),
    )

    server.setRequestHandler("prompts/list", () => ({
      prompts: skills().map(({ name, description = name }) => ({
        name,
        description,
        arguments: [{ name: "task", description: "What to apply the skill to" }],
      })),
    }))
    server.setRequestHandler("prompts/get", ({ params }) => {
      const skill = skillNamed(params.name)
      if (skill === undefined)
        throw unknown(
          "prompt",
          params.name,
          skills().map(({ name }) => name),
        )
      const text = [Result.getOrThrow(readSkillBody(catalog(), skill)), params.arguments?.task ?? []]
        .flat()
        .join("\n\n")
      return { description: skill.description, messages: [{ role: "user", content: { type: "text", text } }] }
    })

    // A person picks a prompt, but a client may let its model read any resource.
    server.setRequestHandler("resources/list", () => ({
      resources: skills()
        .filter(isForModels)
        .map(({ name, description = name }) => ({
          uri: skillUri(name),
          name,
          description,
          mimeType: "text/markdown",
        })),
    }))
    server.setRequestHandler("resources/templates/list", () => ({
      resourceTemplates: [
        {
          uriTemplate: "skill://{name}/{+path}",
          name: "skill-file",
          description: "A file in a skill's folder",
        },
      ],
    }))
    server.setRequestHandler("resources/read", ({ params: { uri } }) => {
      const [name = "", file = ""] = (/^skill:\/\/([^/]+)\/(.+)$/.exec(uri) ?? [])
        .slice(1)
        .map(decodeURIComponent)
      const skill = skillNamed(name)
      const read = !isForModels(skill)
        ? undefined
        : file === "SKILL.md"
          ? Result.mapError(catalog().sources.text(skill.path), String)
          : Result.flatMap(folderOf(catalog(), skill, "model"), (folder) => folder.read(file))
      if (read === undefined || Result.isFailure(read)) throw new ResourceNotFoundError(uri)
      return {
        contents: [
          { uri, text: read.success, mimeType: file.endsWith(".md") ? "text/markdown" : "text/plain" },
        ],
      }
    })
    return server
  }
}

export const announceChanges = (server: Server): void =>
  void Promise.allSettled([
    server.sendToolListChanged(),
    server.sendPromptListChanged(),
    server.sendResourceListChanged(),
  ])
