/**
 * What a feature is, once parsed. Every alternative spelling in a file ends before these types, and they are
 * plain JSON, so the index stores them as they are.
 */
import type { KeyPath } from "../core/finding.ts"
import type { FeatureId } from "../core/kinds.ts"
import type { Codec } from "../schema/codec.ts"
import type { JsonSchema, Parameter } from "../schema/json-schema.ts"

/** Another feature, named at some place in a file. */
export interface Mention {
  readonly name: string
  readonly at: KeyPath
}

/** A value in a module. `module` is as a file names it, and empty for the file itself. */
export interface Export {
  readonly module: string
  readonly name: string
}

export interface Declaration {
  readonly description?: string | undefined
  /** Present when the file offers the feature to models. */
  readonly tool?:
    | {
        readonly description: string
        readonly parallel: boolean
        readonly polling: boolean
        readonly worker: boolean
      }
    | undefined
  /** Absent when the file declares no arguments, and the feature takes an array. */
  readonly parameters?: ReadonlyArray<Parameter> | undefined
  readonly output?: JsonSchema | undefined
  /** What is declared in code, and so is not known before that is loaded. */
  readonly code?: { readonly [Part in "input" | "output" | "description"]?: Export | undefined } | undefined
  readonly type?: string | undefined
  readonly category?: string | undefined
}

export interface Command extends Declaration {
  readonly form: "command"
  readonly program: string
  readonly args: ReadonlyArray<string>
  readonly okExitCodes: ReadonlyArray<number>
}

export interface JavaScript extends Declaration {
  readonly form: "javascript"
  readonly entry: "action" | "runCmd" | "cmd"
  /** For a `cmd` export: its Commander-style name, and its options as presets or `[flags, description]`. */
  readonly usage?: string | undefined
  readonly options?: ReadonlyArray<string | ReadonlyArray<string>> | undefined
}

export interface Python extends Declaration {
  readonly form: "python"
  /** Packages that a spare interpreter may import before the call. */
  readonly preload?: ReadonlyArray<string> | undefined
}

export interface McpServer {
  readonly name: string
  readonly transport:
    | {
        readonly command: string
        readonly args: ReadonlyArray<string>
        readonly env: Readonly<Record<string, string>>
      }
    | { readonly url: string; readonly headers: Readonly<Record<string, string>>; readonly sse?: true }
  /** Absent allows every tool. */
  readonly tools: ReadonlyArray<{ readonly name: string; readonly ask: boolean }> | undefined
  /** Withheld, whatever `tools` says. These and the next are as the agent's file writes them. */
  readonly barred?: ReadonlyArray<string> | undefined
  /** Called only after approval. */
  readonly asking?: ReadonlyArray<string> | undefined
  /** Milliseconds that a request may go without an answer or progress. */
  readonly timeout?: number | undefined
}

/** As an agent's file has it. Without a `transport`, it is one of `.mcp.json`. */
export interface ListedServer extends Omit<McpServer, "transport">, Mention {
  readonly transport?: McpServer["transport"] | undefined
  /** The agent has only those of its tools that its own `tools` names. */
  readonly onlyIfListed?: boolean | undefined
  readonly isDisabled?: boolean | undefined
}

export type GrantedServer = McpServer & Mention

/** What an agent may call. */
export interface Grants {
  readonly tools: Agent["tools"]
  readonly mcp: ReadonlyArray<GrantedServer>
}

/** What only a Markdown agent has. */
export interface Markdown {
  /** Opens the system message. It is no template. */
  readonly body: string
  /** The first that the config's `models` knows is taken. */
  readonly models: ReadonlyArray<Mention>
  readonly barred: ReadonlyArray<Mention>
  /** Tools that ask first, as if listed with a `?`. */
  readonly asking: ReadonlyArray<Mention>
  /** The key that says so. */
  readonly readOnly?: KeyPath | undefined
  readonly turns?: number | undefined
  /** A model cannot pick it by name. */
  readonly isPrivate: boolean
}

export interface Agent extends Declaration {
  readonly form: "agent"
  readonly prompt: string
  readonly system?: string | undefined
  readonly prefill?: string | undefined
  readonly shots: ReadonlyArray<{ readonly user: string; readonly assistant: string }>
  readonly includes: ReadonlyArray<Mention>
  readonly variables: ReadonlyArray<Parameter>
  readonly model?: string | undefined
  readonly backend?: string | undefined
  readonly ctx?: number | undefined
  readonly params: Readonly<Record<string, unknown>>
  /** These two are as written. The catalog's `grants` are what they come to. */
  readonly tools: ReadonlyArray<Mention & { readonly ask: boolean }>
  readonly mcp: ReadonlyArray<ListedServer>
  readonly toolSearch: boolean
  readonly skills: ReadonlyArray<Mention> | "auto"
  readonly role?: string | undefined
  readonly router: boolean
  readonly partial: boolean
  readonly before: ReadonlyArray<Step>
  readonly after: ReadonlyArray<Step>
  readonly markdown?: Markdown | undefined
}

interface StepControl {
  readonly at: KeyPath
  readonly id?: string | undefined
  /** Names the step among its siblings in a way that survives inserting another step. */
  readonly label: string
  readonly if?: string | boolean | undefined
  readonly unless?: string | boolean | undefined
  readonly catch?: Catch | undefined
  readonly retry: number
  /** Milliseconds for each attempt. */
  readonly timeout?: number | undefined
}

export interface CallStep extends StepControl {
  readonly _tag: "Call"
  readonly target: FeatureId & Mention
  readonly with?: Readonly<Record<string, unknown>> | ReadonlyArray<unknown> | undefined
  readonly each?: string | ReadonlyArray<unknown> | undefined
  readonly concurrency: number
  readonly approve: boolean
  /** For an agent, or a workflow's agents. Each may hold references. `thread: true` is the thread of the call. */
  readonly model?: string | undefined
  readonly backend?: string | undefined
  readonly thread?: string | true | undefined
}

export interface ParallelStep extends StepControl {
  readonly _tag: "Parallel"
  readonly parallel: ReadonlyArray<Step>
}

export interface GroupStep extends StepControl {
  readonly _tag: "Group"
  readonly steps: ReadonlyArray<Step>
}

export interface Case {
  /** As text, since it is a key of the file. Absent for `default`. */
  readonly value?: string | undefined
  readonly steps: ReadonlyArray<Step>
}

export interface SwitchStep extends StepControl {
  readonly _tag: "Switch"
  readonly on: string
  /** `default` comes last. */
  readonly cases: ReadonlyArray<Case>
}

export interface RepeatStep extends StepControl {
  readonly _tag: "Repeat"
  readonly steps: ReadonlyArray<Step>
  readonly until: string
  readonly max: number
}

export interface AskStep extends StepControl {
  readonly _tag: "Ask"
  readonly prompt: string
  readonly default?: unknown
  readonly output: JsonSchema
}

export interface Catch {
  readonly steps: ReadonlyArray<Step> | "keep"
  /** The tags of the errors that it takes. */
  readonly only?: ReadonlyArray<string> | undefined
}

/** A step that does work of its own, and so has a place in a recorded run. */
export type LeafStep = CallStep | AskStep

export type Step = LeafStep | ParallelStep | GroupStep | SwitchStep | RepeatStep

export interface Workflow extends Declaration {
  readonly form: "workflow"
  readonly steps: ReadonlyArray<Step>
  readonly result?: unknown
}

export const confidences = ["low", "medium", "high"] as const
export type Confidence = (typeof confidences)[number]

/** What is known of a skill without its body, which is read on demand. */
export interface Skill extends Declaration {
  readonly form: "skill"
  readonly title: string
  readonly domain: string
  readonly triggers: ReadonlyArray<string>
  readonly roles: ReadonlyArray<string>
  readonly tags: ReadonlyArray<string>
  readonly confidence: Confidence
  /** Tasks that it is right for. */
  readonly examples?: ReadonlyArray<string> | undefined
  /** Only a person or a program may use it. */
  readonly disableModelInvocation?: true | undefined
  /** The body's headings and opening, for search. */
  readonly outline: string
}

export type Definition = Command | JavaScript | Python | Agent | Workflow | Skill

export type Feature<D extends Definition = Definition> = D &
  FeatureId & {
    readonly path: string
    readonly builtin: boolean
    /** Of the text that the definition was read from. */
    readonly textDigest: string
    /** Set on the copy that a run uses, whose `parameters` and `output` are filled in from its `code`. */
    readonly loaded?: Loaded | undefined
  }

export interface Loaded {
  readonly input?: Codec | undefined
  readonly output?: Codec | undefined
  /** The loaded copies of its steps' features, by `kind/name`. */
  readonly targets: ReadonlyMap<string, Feature>
  /** Why its code cannot be loaded. */
  readonly fault?: string | undefined
}

export type StepList = "steps" | "before" | "after"

/** A workflow's own steps, or one of an agent's hooks. */
export const stepsOf = (definition: Definition, list: StepList): ReadonlyArray<Step> => {
  if (list === "steps") return definition.form === "workflow" ? definition.steps : []
  return definition.form === "agent" ? definition[list] : []
}

/** Every step that calls a feature, in file order. */
export const callSteps = (definition: Definition): Array<CallStep> =>
  flattenSteps((["steps", "before", "after"] as const).flatMap((list) => stepsOf(definition, list)))

/** The steps directly within one, but for those of its `catch`. */
export const stepsIn = (step: Step): ReadonlyArray<Step> => {
  if (step._tag === "Parallel") return step.parallel
  if (step._tag === "Switch") return step.cases.flatMap(({ steps }) => steps)
  return step._tag === "Group" || step._tag === "Repeat" ? step.steps : []
}

/** The work of a step itself, which its `catch` guards. */
export const ownLeaves = (step: Step): Array<LeafStep> =>
  step._tag === "Call" || step._tag === "Ask" ? [step] : leavesOf(stepsIn(step))

/** A step, and those of its `catch`. */
export const withCatch = (step: Step): Array<Step> => [
  step,
  ...(step.catch && step.catch.steps !== "keep" ? step.catch.steps.flatMap(withCatch) : []),
]

export const leavesOf = (steps: ReadonlyArray<Step>): Array<LeafStep> =>
  steps.flatMap(withCatch).flatMap(ownLeaves)

export const flattenSteps = (steps: ReadonlyArray<Step>): Array<CallStep> =>
  leavesOf(steps).filter((step) => step._tag === "Call")

/** The built-ins that ask before they do what a model wants. */
export type ChangingTool = "Edit" | "Write" | "Bash"

export const changesWorkspace = (feature: Feature): feature is Feature & { readonly name: ChangingTool } =>
  feature.builtin && /^(Edit|Write|Bash)$/.test(feature.name)
