/** Agent Smith's execution functions, over the one executor. */
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import { dirname } from "node:path"
import type { FeatureId, Kind } from "../../core/kinds.ts"
import type { Message } from "../../core/message.ts"
import { InferenceResult } from "../../core/result.ts"
import type { Agent, Feature, McpServer } from "../../definition/feature.ts"
import { notFound } from "../../discovery/catalog.ts"
import { Invocation } from "../../execution/action/invocation.ts"
import { resolveSettings, type Settings } from "../../execution/agent/settings.ts"
import { type ApprovalRequest, withApprover } from "../../execution/approval.ts"
import type { Running } from "../../execution/call.ts"
import { type HistoryTurn, toMessages, type TurnCall, withTurnsIn } from "../../execution/edge/turns.ts"
import { listen } from "../../execution/observe.ts"
import type { RunOptions } from "../../execution/options.ts"
import { startFeature, type Target } from "../../execution/start.ts"
import { type Callbacks, isCallbackName, listenerFor } from "./callbacks.ts"
import { runInProject, sessionCatalog } from "./session.ts"
import { reword } from "./wording.ts"

/** Other keys reach scripts as they are, and fill agents' variables of the same name. */
export interface ExecuteOptions extends Omit<RunOptions, "history">, Callbacks {
  history?: ReadonlyArray<HistoryTurn | Message> | undefined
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
  run: (options: RunOptions) => Running<A, E>,
): Promise<A> => {
  const {
    abort,
    signal,
    history,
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
    (({ name: tool, input, diff, from, toolCallId: id = tool }: ApprovalRequest) =>
      Effect.promise(
        async () =>
          (await confirm({ id, name: tool, arguments: input, ...(diff && { diff }) }, from)) === true,
      ))

  const { redact } = sessionCatalog().config.secrets
  const started = run({ ...passed, history: history && toMessages(history), signal: abort ?? signal })
  const heard = listening ? listen(listenerFor(options, logging))(started) : started
  return runInProject(
    Effect.mapError(withApprover(heard, approver), (failure) => {
      const error = reword(failure, args, redact)
      onError?.(error, name)
      return error
    }),
  )
}

/** An agent's result, in Agent Smith's forms. */
export type AgentResult = InferenceResult<HistoryTurn, TurnCall>

/** `async`, so that a config which cannot be read rejects. */
export const runTarget = async (target: Target, args: unknown, options: ExecuteOptions): Promise<unknown> => {
  const run = (given: RunOptions) => startFeature(target, args, given, { checking: "open" })
  const result = await adapt(target.name, args, options, run)
  const mayHoldResults = target.kind === "agent" || target.kind === "workflow"
  return mayHoldResults ? withTurnsIn(result, (fields) => new InferenceResult(fields)) : result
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
    runTarget({ kind, name: name.normalize() }, args, options ?? {}) as Promise<Result>

export const executeAction: Execute = executor("action")
export const executeAdaptater: Execute = executor("adaptater")
/** Returns the last step's result. */
export const executeWorkflow: Execute = executor("workflow")
export const executeAgent: Execute<AgentResult> = executor("agent")

export interface AgentExecutor {
  readonly agent: Feature<Agent>
  readonly vars: Readonly<Record<string, unknown>>
  readonly mcpServers: ReadonlyArray<McpServer>
  readonly agentDir: string
  readonly settings: Settings
  /** Starts the MCP servers, runs the agent, and lets the servers go. */
  readonly execute: () => Promise<AgentResult>
}

export const useAgentExecutor = async (
  name: string,
  payload: { readonly prompt?: string; readonly [variable: string]: unknown },
  options: ExecuteOptions = {},
): Promise<AgentExecutor> => {
  const catalog = sessionCatalog()
  const id: FeatureId = { kind: "agent", name }
  const agent = catalog.usable(id)
  if (agent?.form !== "agent") throw reword(notFound(catalog, id), payload, String)
  const { prompt: _, ...vars } = payload
  return {
    agent,
    vars: { ...options.variables, ...Record.filter(vars, Predicate.isNotUndefined) },
    mcpServers: catalog.grants(agent).mcp,
    agentDir: dirname(agent.path),
    settings: resolveSettings(agent, catalog.config, options),
    execute: () => executeAgent(name, payload, options),
  }
}
