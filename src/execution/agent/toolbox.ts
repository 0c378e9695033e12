/** The tools that one agent run may call: those that its file lists, and no others. */
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import type * as Scope from "effect/Scope"
import { type FeatureNotFound, type InvalidInput, invalidInput, McpError } from "../../core/errors.ts"
import type { Message, ToolCall } from "../../core/message.ts"
import { readUnsettled } from "../../core/numerals.ts"
import type { Named } from "../../core/plain.ts"
import { substanceOf } from "../../core/result.ts"
import { didYouMean } from "../../core/suggest.ts"
import { showJson } from "../../core/text.ts"
import type { Agent, Feature, Grants, McpServer } from "../../definition/feature.ts"
import type { Catalog } from "../../discovery/catalog.ts"
import { skillToolsOf } from "../../discovery/tool-aliases.ts"
import type { ToolSpec } from "../../model/model.ts"
import { enforceable } from "../../schema/read.ts"
import { conform } from "../../schema/validate.ts"
import { requireApproval } from "../approval.ts"
import type { Call, Running } from "../call.ts"
import { loadFeature } from "../declared.ts"
import { execute, type Order } from "../execute.ts"
import { whenReady } from "../journal.ts"
import { checkRules, isRuled } from "../mcp/rules.ts"
import { Illustrated, McpClients, type McpOffer, type McpTool } from "../services.ts"
import { asTool, notAnObject, wireName } from "../tool.ts"
import { keptToList } from "./skill-tools.ts"

export interface Tool {
  /** Under the name that the model sees. */
  readonly spec: ToolSpec
  /** A feature's kind, or `mcp`. */
  readonly type: string
  readonly parallel: boolean
  /** It is meant to be called again and again. */
  readonly polling?: boolean | undefined
  /** Where an MCP tool comes from. */
  readonly server?: McpServer["transport"]
  readonly origin?: { readonly server: string; readonly tool: string }
  readonly run: (toolCall: ToolCall, call: Call) => Running<unknown>
}

/** With what its lists come to in place of them. */
export type Equipped = Feature<Agent> & Grants

export interface Toolbox {
  readonly tools: ReadonlyMap<string, Tool>
  /** One that is offered only at times, and so is in no list of the others. */
  readonly spare?: Tool | undefined
  /** What the next request shows the model. */
  readonly offered: (history: ReadonlyArray<Message>) => ReadonlyArray<ToolSpec>
}

export const toolboxOf = (tools: ReadonlyArray<Tool>): Toolbox => {
  const specs = tools.map(({ spec }) => spec)
  return { tools: new Map(tools.map((tool) => [tool.spec.name, tool])), offered: () => specs }
}

/** For checking against a tool's schema, which settles whether 1.10 is a number or those digits. */
const exactArguments = ({ arguments: parsed, metadata }: ToolCall): unknown => {
  const json = metadata?.featuresmith?.json
  return Predicate.isString(json) ? Result.getOrElse(readUnsettled(json), () => parsed) : parsed
}

/** Unless it is told, the model would report what it had asked for. */
const withEdit = (result: unknown, edited: unknown): unknown => {
  if (edited === undefined) return result
  const note = `The user changed the arguments of this call to ${showJson(edited)}`
  return result instanceof Illustrated
    ? new Illustrated(`${note}\n${result.text}`, result.images)
    : { note, result }
}

const featureTool = (feature: Feature, name: string, ask: boolean, catalog: Catalog): Tool => {
  const { description, parameters, input: inputOf } = asTool(feature, catalog)
  return {
    spec: { name, description, parameters },
    type: feature.kind,
    parallel: feature.tool?.parallel ?? false,
    polling: feature.tool?.polling,
    run: (toolCall, call) => {
      const input = inputOf(exactArguments(toolCall))
      if (Result.isFailure(input)) return Effect.fail(invalidInput(feature, input.failure))
      const options = feature.tool?.worker ? { ...call.options, history: call.caller?.history } : call.options
      const order: Order = {
        input: input.success,
        checking: "mend",
        approval: ask,
        toolCallId: toolCall.id,
      }
      const inner = { ...call, options, place: call.place?.child("call") }
      return Effect.map(execute(feature, order, inner), ({ value, edited }) =>
        withEdit(substanceOf(value), edited),
      )
    },
  }
}

const mcpArguments = (tool: McpTool, given: unknown): Effect.Effect<Named, InvalidInput> => {
  const checked = conform(enforceable(tool.parameters), given, {
    coerce: true,
    defaults: false,
    bigints: true,
  })
  const input = Result.getOrUndefined(checked)
  return Predicate.isObject(input)
    ? Effect.succeed(input)
    : Effect.fail(
        invalidInput(
          { kind: "tool", name: tool.name },
          Result.isFailure(checked) ? checked.failure : notAnObject(given),
        ),
      )
}

const mcpTool = (tool: McpTool, name: string, ask: boolean): Tool => ({
  spec: { name, description: tool.description, parameters: tool.parameters },
  type: "mcp",
  parallel: true,
  run: Effect.fnUntraced(function* (toolCall, call) {
    const input = yield* mcpArguments(tool, exactArguments(toolCall))
    const request = { kind: "mcp", name: tool.name, input, from: call.from, toolCallId: toolCall.id } as const
    const edit = ask ? yield* requireApproval(request, undefined, call) : undefined
    const edited = edit && (yield* mcpArguments(tool, edit.input))
    return withEdit(yield* whenReady(call, tool.call(edited ?? input)), edited)
  }),
})

/** `options.mcpArgs: ["name:a,b"]` adds the arguments `a` and `b` to that server. */
const withExtraArguments = (server: McpServer, mcpArgs: unknown): McpServer => {
  const prefix = `${server.name}:`
  const extra = (Array.isArray(mcpArgs) ? mcpArgs.map(String) : []).flatMap((text) =>
    text.startsWith(prefix) ? text.slice(prefix.length).split(",") : [],
  )
  const { transport } = server
  return "command" in transport
    ? { ...server, transport: { ...transport, args: [...transport.args, ...extra] } }
    : server
}

const allowedTools = Effect.fnUntraced(function* (server: McpServer, { options }: Call) {
  const offer = yield* (yield* McpClients).toolsOf(withExtraArguments(server, options.mcpArgs))
  const served = offer.tools
  const names = served.map(({ name }) => name)
  const absent = server.tools?.find(({ name }) => !names.includes(name))
  if (absent) {
    const hint = didYouMean(absent.name, names) ?? `it has: ${names.join(", ")}`
    return yield* new McpError({
      server: server.name,
      message: `The MCP server "${server.name}" has no tool "${absent.name}"; ${hint}`,
    })
  }
  const allowed = served.flatMap((tool) => {
    const listed = server.tools?.filter(({ name }) => name === tool.name) ?? []
    return (server.tools === undefined || listed.length > 0) && !isRuled(server, "barred", tool.name)
      ? [{ tool, server, ask: listed.some(({ ask }) => ask) || isRuled(server, "asking", tool.name) }]
      : []
  })
  return { server, offer, allowed }
})

/** By the name that the model sees. */
export const openTools: (
  agent: Equipped,
  hasSkills: boolean,
  call: Call,
) => Effect.Effect<
  { readonly tools: ReadonlyMap<string, Tool>; readonly servers: ReadonlyArray<McpOffer> },
  McpError | FeatureNotFound,
  Scope.Scope | McpClients
> = Effect.fnUntraced(function* (agent, hasSkills, call) {
  const tools = new Map<string, Tool>()
  // A tool that is listed twice asks if either entry does.
  const asks = new Map<string, boolean>()
  const forSkills = hasSkills ? skillToolsOf(agent).map((name) => ({ name, ask: false })) : []
  for (const { name, ask } of [...agent.tools, ...forSkills]) asks.set(name, ask || !!asks.get(name))
  for (const [listed, ask] of asks) {
    const feature = call.catalog.tool(listed)
    const name = wireName(listed, tools)
    if (feature === undefined) continue
    const tool = featureTool(yield* loadFeature(feature, call.catalog), name, ask, call.catalog)
    tools.set(name, keptToList(tool, listed, agent, call.catalog))
  }
  const served = yield* Effect.forEach(agent.mcp, (server) => allowedTools(server, call), {
    concurrency: "unbounded",
  })
  yield* checkRules(served, call.catalog)
  for (const { tool, server, ask } of served.flatMap(({ allowed }) => allowed)) {
    const name = wireName(tool.name, tools, server.name)
    const origin = { server: server.name, tool: tool.name }
    tools.set(name, { ...mcpTool(tool, name, ask), server: server.transport, origin })
  }
  return { tools, servers: served.map(({ offer }) => offer) }
})
