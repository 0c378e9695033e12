/** The contract that every feature runs under, and what one execution carries with it. */
import type * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type { FeatureError, HttpError, McpError } from "../core/errors.ts"
import type { FeatureId } from "../core/kinds.ts"
import type { Definition, Feature, McpServer } from "../definition/feature.ts"
import type { Catalog } from "../discovery/catalog.ts"
import type { HistoryTurn, Model, ToolSpec } from "../model/model.ts"
import type { Processes } from "../platform/processes.ts"
import type { SkillMatch } from "../skills/skill.ts"
import type { Interpreters } from "./action/interpreters.ts"
import type { Arguments, Checking, Input } from "./arguments.ts"
import type { Happening, Listener } from "./events.ts"

/** The second parameter of every binding. */
export interface RunOptions {
  /** For agents' templates and for scripts. Each run works on its own copy. */
  readonly variables?: Readonly<Record<string, unknown>> | undefined
  /** Ends the run, which then fails with `Aborted`. */
  readonly signal?: AbortSignal | AbortController | undefined
  readonly model?: string | undefined
  readonly backend?: string | undefined
  /** Sampling settings and `images`, over those of the config and the agent's file. */
  readonly params?: Readonly<Record<string, unknown>> | undefined
  /** An earlier result's `history`. */
  readonly history?: ReadonlyArray<HistoryTurn> | undefined
}

/** A run's options as its scripts see and change them. Keys beyond these pass through, as in Agent Smith. */
export interface Options {
  variables: Record<string, unknown>
  params: Record<string, unknown>
  model?: string | undefined
  backend?: string | undefined
  history?: ReadonlyArray<HistoryTurn> | undefined
  [other: string]: unknown
}

/** For a run or a branch of its own, which must not see what others go on to change. */
export const copyOptions = (options: Options): Options => ({
  ...options,
  variables: { ...options.variables },
  params: { ...options.params },
})

export interface Call {
  readonly host: Host
  readonly catalog: Catalog
  /** Shared by the steps of one workflow run. */
  readonly options: Options
  readonly depth: number
  readonly checking: Checking
  /** The input may come from a model or an MCP client… */
  readonly untrusted: boolean
  /** …except for these strings, which a workflow's author or caller wrote. */
  readonly vouched?: ReadonlySet<unknown> | undefined
  /** Shared by a whole run: set once any model has replied in it. */
  readonly run: { modelSpoke: boolean }
  /** For a tool: the agent that called it, and its conversation. */
  readonly caller?: { readonly agent: string; readonly history: ReadonlyArray<HistoryTurn> } | undefined
  readonly listener: Listener | undefined
  readonly traced: boolean
  readonly journal: Journal | undefined
}

export const emit = (call: Call, from: string, happening: Happening): void =>
  call.listener?.({ ...happening, from, depth: call.depth })

/** Input and options in, an Effect out. Validation, recording and tracing happen around it, in `execute`. */
export type FeatureExecutor<D extends Definition = Definition> = (
  feature: Feature<D>,
  args: Arguments,
  call: Call,
) => Effect.Effect<unknown, FeatureError>

export interface McpTool extends ToolSpec {
  /** The text for the model, or a failure with the text for the model. */
  readonly call: (args: Readonly<Record<string, unknown>>) => Effect.Effect<unknown, McpError>
}

/** The services behind `Features.layer()`. Features reach each other through `execute`, not through imports. */
export interface Host {
  readonly execute: (feature: Feature, input: Input, call: Call) => Effect.Effect<unknown, FeatureError>
  readonly processes: Processes
  readonly python: Effect.Effect<Interpreters>
  readonly model: (backend: string) => Effect.Effect<Model, HttpError>
  /** The server's tools. It stays up at least as long as the scope. */
  readonly mcp: (server: McpServer) => Effect.Effect<ReadonlyArray<McpTool>, McpError, Scope.Scope>
  /** The few skills that fit a prompt. */
  readonly fittingSkills: (
    catalog: Catalog,
    prompt: string,
    role: string | undefined,
  ) => Effect.Effect<ReadonlyArray<SkillMatch>, HttpError>
  /** Stands in for a feature in a test. */
  readonly double: (id: FeatureId) => ((input: unknown) => Effect.Effect<unknown, FeatureError>) | undefined
  /** Masks the configured API keys. */
  readonly redact: (text: string) => string
}

export interface ApprovalRequest {
  /** A feature's kind, or `mcp`. */
  readonly kind: string
  readonly name: string
  /** Exactly what it will be called with. */
  readonly input: unknown
  /** For a YAML action: the program and all its arguments. */
  readonly command?: ReadonlyArray<string>
  /** The agent or workflow that wants to run it. */
  readonly from: string
  /** The model's call, when the request is for a tool. */
  readonly toolCallId?: string
}

/** A piece of work that a recorded run does once. */
export interface Work {
  /** A feature's kind, `model` for one reply, or `tool` for one tool call. */
  readonly kind: string
  readonly name: string
  readonly input: unknown
  readonly feature?: Feature | undefined
}

/** The seam of durable runs: a place in a run, where work is done once and its result remembered. */
export interface Journal {
  readonly runId: string
  /** The same for this piece of work in every attempt and after every resume. */
  readonly idempotencyKey: () => string
  /** The place of a workflow step, or of one of its items. */
  readonly step: (label: string, item?: { readonly value: unknown }) => Journal
  readonly once: <A, E, R>(
    work: Work,
    call: Call,
    run: (call: Call) => Effect.Effect<A, E, R>,
  ) => Effect.Effect<A, E, R>
  /** A remembered decision, else what `ask` says. With nobody to ask, the run suspends and this never returns. */
  readonly decide: (
    request: ApprovalRequest,
    feature: Feature | undefined,
    call: Call,
    ask: Effect.Effect<boolean> | undefined,
  ) => Effect.Effect<boolean>
}
