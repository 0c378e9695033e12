/** The keys of `featuresmith.yml`, which include those of Agent Smith's `config.yml`. */
import * as Record from "effect/Record"
import * as Schema from "effect/Schema"
import { defaultLimits } from "../core/limits.ts"
import {
  type Decoder,
  decoder,
  OpenMap,
  optional,
  PositiveInt,
  Scalar,
  Strings,
  TimeSpan,
} from "../schema/decode.ts"
import { namesEnvironment } from "./environment.ts"

const Paths = Schema.Union([Strings, Schema.String])

/** `openai` and `browser` are Agent Smith's for any server. */
export const serverTypes = [
  "openai",
  "browser",
  "llamacpp",
  "koboldcpp",
  "ollama",
  "lmstudio",
  "vllm",
  "openrouter",
  "deepseek",
  "mistral",
]

export const isHttpUrl = (url: string): boolean => /^https?:\/\//i.test(url) && URL.canParse(url)

const Price = Schema.Finite.check(Schema.isGreaterThanOrEqualTo(0))

export const BackendEntry = Schema.Struct({
  url: optional(
    Schema.String.check(
      Schema.makeFilter((url) => isHttpUrl(url) || namesEnvironment(url), {
        expected: "an http or https URL",
      }),
    ),
    "The server's address, with its /v1.",
  ),
  provider: optional(
    Schema.String,
    "An AI SDK provider, such as anthropic for @ai-sdk/anthropic, or a package's name.",
  ),
  options: optional(OpenMap, "Further settings of that provider, such as a region."),
  type: optional(
    Schema.String,
    "llamacpp, ollama, lmstudio, vllm or openrouter, where the address does not tell.",
  ),
  model: optional(Schema.String, "The model for agents that name none."),
  apiKey: optional(Schema.String, "Sent as a Bearer token. $NAME reads the environment."),
  headers: optional(
    Schema.Record(Schema.String, Scalar),
    "Sent with each request. $NAME reads the environment.",
  ),
  proxy: optional(Schema.String, "The address of an HTTP proxy."),
  fallback: optional(
    Schema.Union([Strings, Schema.String]),
    "Backends to ask in turn when this one is not available.",
  ),
  contextWindow: optional(PositiveInt, "The model's window in tokens. Default: what the server says."),
  price: optional(
    Schema.Struct({
      input: Price,
      output: Price,
      cached: Schema.optionalKey(Price),
      cacheWrite: Schema.optionalKey(Price),
    }),
    "US dollars for a million tokens.",
  ),
  retries: optional(
    Schema.Natural,
    "Further attempts after a passing failure. Default 3, and 6 after a 429.",
  ),
  timeout: optional(TimeSpan, "How long the server may stay silent. Default: 30 minutes."),
  thinkOpen: optional(Schema.Boolean, "The chat template opens <think> itself, so replies only close it."),
  replayThinking: optional(
    Schema.Boolean,
    "Sends earlier turns' thinking back, as some hosted models require.",
  ),
  textToolCalls: optional(
    Schema.Boolean,
    "Runs replies that consist of <tool_call> blocks and nothing else.",
  ),
})

const Ignored = optional(Schema.Unknown, "An Agent Smith key that has no effect here.")

export const ConfigFile = Schema.Struct({
  features: optional(Paths, "Feature roots; an earlier one wins. Default ./features."),
  plugins: optional(Strings, "npm packages whose dist/ or features/ is a root."),
  skills: optional(Paths, "Plain folders of skills, such as .agents/skills."),
  agentFolders: optional(Paths, "Plain folders of Markdown agents, such as .claude/agents."),
  bindings: optional(Schema.String, "The generated module. Default features.gen.ts."),
  layer: optional(
    Schema.String,
    "The application's services, as ./src/live.ts#AppLive, for the CLI, the MCP server and workers.",
  ),
  stateDir: optional(Schema.String, "Where runs, evidence and the index are kept. Default .featuresmith."),
  python: optional(Schema.String, "The Python interpreter. Default: the project's virtual environment."),
  backends: optional(
    Schema.Record(Schema.String, Schema.Union([Schema.String, BackendEntry, Strings])),
    "Model servers by name; `default` names one of them.",
  ),
  models: optional(
    Schema.Record(
      Schema.String,
      Schema.Struct({ backend: Schema.optionalKey(Schema.String), model: Schema.optionalKey(Schema.String) }),
    ),
    "What the model names in Markdown agents, such as sonnet, stand for.",
  ),
  agents: optional(Schema.Record(Schema.String, OpenMap), "Model, backend and sampling, by agent name."),
  tasks: optional(Schema.Record(Schema.String, OpenMap), "Same as agents."),
  embeddings: optional(
    Schema.Struct({ model: Schema.String, backend: Schema.optionalKey(Schema.String) }),
    "An embedding model to blend into skill search.",
  ),
  confidence: optional(
    Schema.Struct({ medium: Schema.optionalKey(PositiveInt), high: Schema.optionalKey(PositiveInt) }),
    "Distinct runs that promote a skill. Default 2 and 5.",
  ),
  runs: optional(
    Schema.Struct({
      keepDays: optional(Schema.Natural, "A finished run is pruned once it is older than this (30)…"),
      keep: optional(Schema.Natural, "…and not among this many of the newest (100)."),
      sync: optional(Schema.Boolean, "false is faster, but a power cut may then lose finished steps."),
    }),
    "How recorded runs are kept.",
  ),
  workspace: optional(
    Schema.Struct({
      folder: optional(Schema.String, "The file tools stay inside it. Default: the working directory."),
      allow: optional(
        Schema.Array(Schema.Literals(["Edit", "Write", "Bash"])),
        "Which of Edit, Write and Bash a model may run unasked.",
      ),
    }),
    "Where Read, Glob, Grep, Edit, Write and Bash work.",
  ),
  limits: optional(
    Schema.Struct(Record.map(defaultLimits, () => Schema.optionalKey(Schema.Natural))),
    "Overrides for the limits.",
  ),
  workspaces: Ignored,
  apps: Ignored,
  promptfile: Ignored,
  datadir: Ignored,
})

export type ConfigFile = typeof ConfigFile.Type

export const decodeConfig: Decoder<ConfigFile> = decoder(ConfigFile)
