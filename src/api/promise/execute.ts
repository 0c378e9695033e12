/** Agent Smith's execution functions, over the one executor. */
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import { dirname } from "node:path"
import type { FeatureId, Kind } from "../../core/kinds.ts"
import type { Agent, Feature, McpServer } from "../../definition/feature.ts"
import { notFound } from "../../discovery/catalog.ts"
import type { InferenceResult } from "../../execution/agent/result.ts"
import { resolveSettings, type Settings } from "../../execution/agent/settings.ts"
import { CurrentApprover } from "../../execution/approval.ts"
import type { ApprovalRequest, Call, RunOptions } from "../../execution/call.ts"
import { listen } from "../../execution/events.ts"
import { Invocation } from "../../execution/invocation.ts"
import { lookUp, start } from "../../execution/start.ts"
import { type Callbacks, isCallbackName, listenerFor } from "./callbacks.ts"
import { currentCatalog, runInProject } from "./session.ts"
import { reword } from "./wording.ts"

/** Other keys reach scripts as they are, and fill agents' variables of the same name. */
export interface ExecuteOptions extends RunOptions, Callbacks {
  abort?: AbortController | undefined
  /** Logs steps and tool calls to stderr. */
  verbose?: boolean | undefined
  /** Also logs their arguments and results. */
  debug?: boolean | undefined
  [other: string]: unknown
}

export type FeatureExecutor<Input = unknown, Output = unknown> = (
  params: Input,
  options?: ExecuteOptions,
) => Promise<Output>

/** Runs `run` as a call from a program or a script, with Agent Smith's options and error wording. */
export const adapt = <A, E>(
  name: string,
  args: unknown,
  options: ExecuteOptions,
  run: (call: Call) => Effect.Effect<A, E>,
): Promise<A> => {
  const {
    abort,
    signal,
    debug,
    verbose,
    onError,
    confirmToolUsage,
    onConfirmToolUsage: confirm = confirmToolUsage,
  } = options
  const passed = Record.filter(options, (_, key) => key !== "abort" && !isCallbackName(key))
  const logging = Invocation.current() ? undefined : debug ? "debug" : verbose ? "verbose" : undefined
  const listening = logging !== undefined || Object.keys(options).some(isCallbackName)
  const approver =
    confirm &&
    (({ name: tool, input, from, toolCallId: id = tool }: ApprovalRequest) =>
      Effect.promise(async () => (await confirm({ id, name: tool, arguments: input }, from)) === true))

  return runInProject((project) => {
    const started = start(project, { ...passed, signal: abort ?? signal }, { checking: "open" }, run)
    const heard = listening ? listen(listenerFor(options, logging))(started) : started
    return Effect.mapError(
      approver ? Effect.provideService(heard, CurrentApprover, approver) : heard,
      (failure) => {
        const error = reword(failure, args, project.host.redact)
        onError?.(error, name)
        return error
      },
    )
  })
}

/** `Result` is the caller's word for what the feature returns; bindings know it. */
export type Execute<Default = unknown> = <Result = Default>(
  name: string,
  args?: unknown,
  options?: ExecuteOptions,
  quiet?: boolean,
) => Promise<Result>

const executor =
  <Default>(kind: Kind): Execute<Default> =>
  <Result>(name: string, args?: unknown, options: ExecuteOptions = {}) =>
    adapt(name, args, options ?? {}, (call) =>
      Effect.flatMap(lookUp(call.catalog, { kind, name: name.normalize() }), (feature) =>
        call.host.execute(feature, args, call),
      ),
    ) as Promise<Result>

export const executeAction: Execute = executor("action")
export const executeAdaptater: Execute = executor("adaptater")
/** Returns the last step's result. */
export const executeWorkflow: Execute = executor("workflow")
export const executeAgent: Execute<InferenceResult> = executor("agent")

export interface AgentExecutor {
  readonly agent: Feature<Agent>
  readonly vars: Readonly<Record<string, unknown>>
  readonly mcpServers: ReadonlyArray<McpServer>
  readonly agentDir: string
  readonly settings: Settings
  /** Starts the MCP servers, runs the agent, and lets the servers go. */
  readonly execute: () => Promise<InferenceResult>
}

export const useAgentExecutor = async (
  name: string,
  payload: { readonly prompt?: string; readonly [variable: string]: unknown },
  options: ExecuteOptions = {},
): Promise<AgentExecutor> => {
  const catalog = currentCatalog()
  const id: FeatureId = { kind: "agent", name }
  const agent = catalog.usable(id)
  if (agent?.form !== "agent") throw reword(notFound(catalog, id), payload, String)
  const { prompt: _, ...vars } = payload
  return {
    agent,
    vars: { ...options.variables, ...Record.filter(vars, Predicate.isNotUndefined) },
    mcpServers: agent.mcp,
    agentDir: dirname(agent.path),
    settings: resolveSettings(agent, catalog.config, options),
    execute: () => executeAgent(name, payload, options),
  }
}
