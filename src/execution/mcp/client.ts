/** Connections to MCP servers: one for each distinct server, shared by the runs of a layer. */
import {
  type CallToolResult,
  Client,
  type jsonSchemaValidator,
  StreamableHTTPClientTransport,
  type Transport,
} from "@modelcontextprotocol/client"
import { getDefaultEnvironment, StdioClientTransport } from "@modelcontextprotocol/client/stdio"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as RcMap from "effect/RcMap"
import * as Record from "effect/Record"
import * as Result from "effect/Result"
import type * as Scope from "effect/Scope"
import { isDeepStrictEqual } from "node:util"
import { toData } from "../../core/data.ts"
import { McpError } from "../../core/errors.ts"
import type { Limits } from "../../core/limits.ts"
import { messageOf, parseJson } from "../../core/text.ts"
import { expandEnvironment } from "../../definition/environment.ts"
import type { McpServer } from "../../definition/feature.ts"
import { rootCause } from "../../platform/files.ts"
import { version } from "../../platform/package.ts"
import { isWindows, type ProcessesShape } from "../../platform/processes.ts"
import type { JsonSchema } from "../../schema/json-schema.ts"
import type { McpClientsShape, McpTool } from "../services.ts"
import { groupTransport } from "./stdio.ts"

export interface ClientSetting {
  readonly processes: ProcessesShape
  readonly limits: Limits
  readonly redact: (text: string) => string
  /** How long a server that no run is using stays up. */
  readonly idle: Duration.Input
}

const startMillis = 120_000
const silenceMillis = 600_000

/** The values that a server was given from the environment, by name. */
type Expanded = Map<string, string>

/** Errors show none of them. Results keep those that are no credentials, such as a path. */
const credential = /key|token|secret|pass|auth|cred|_pat$/i

const mask = (text: string, secrets: Expanded, which = /^/): string =>
  [...secrets].reduce(
    (left, [name, value]) => (which.test(name) ? left.replaceAll(value, "<redacted>") : left),
    text,
  )

/** Reads `$NAME` from the environment, and notes each value. */
const expander =
  (server: string, secrets: Expanded) =>
  (text: string): string => {
    const nameFor = (written: string): string =>
      written === "MCP_AUTH" ? `MCP_${server.toUpperCase().replace(/\W/g, "_")}_AUTH` : written
    const read = (written: string): string | undefined => {
      const value = process.env[nameFor(written)]
      if (value !== undefined && value.length >= 8) secrets.set(nameFor(written), value)
      return value
    }
    return Result.getOrThrowWith(
      expandEnvironment(text, read),
      (unset) => new Error(`the environment variable ${nameFor(unset)} is not set`),
    )
  }

/** A value that was put into a shell's script would be code. The shell reads `env` itself. */
const isShellScript = (command: string, before: string | undefined): boolean =>
  /(^|[\\/])(ba|z|da|k|fi|pw|power)?sh(ell)?(\.exe)?$/i.test(command) &&
  /^-(\w*c|command)$/i.test(before ?? "")

const transportOf = (
  { name, transport }: McpServer,
  { processes, limits }: ClientSetting,
  secrets: Expanded,
  onStderr: (text: string) => void,
): Transport => {
  const expand = expander(name, secrets)
  if ("url" in transport) {
    return new StreamableHTTPClientTransport(new URL(expand(transport.url)), {
      requestInit: { headers: Record.map(transport.headers, expand) },
    })
  }
  const launch = {
    command: transport.command,
    args: transport.args.map((text, i, all) =>
      isShellScript(transport.command, all[i - 1]) ? text : expand(text),
    ),
    // PATH, HOME and the like, and nothing else: the server is not shown our API keys.
    env: { ...getDefaultEnvironment(), ...Record.map(transport.env, expand) },
  }
  // On Windows the SDK knows how to start `npx.cmd`.
  return isWindows
    ? new StdioClientTransport({ ...launch, stderr: "ignore" })
    : groupTransport(launch, processes, limits.processOutput, onStderr)
}

/** The SDK has parsed the result, so a long integer's last digits are gone. A model must not take it for an id. */
const unrounded = (_: string, value: unknown): unknown =>
  Number.isInteger(value) && !Number.isSafeInteger(value)
    ? `<about ${Number(value).toPrecision(15)}; its exact digits were lost>`
    : value

/** A call that has done its work is no failure for what its result's schema says, and nothing here relies on that. */
const unchecked: jsonSchemaValidator = {
  getValidator: () => (data) => ({ valid: true, data: data as never, errorMessage: undefined }),
}

const resultText = ({ content, structuredContent }: CallToolResult): string => {
  const forModels = content.filter(({ annotations }) => annotations?.audience?.includes("assistant") ?? true)
  const parts = forModels.map((part) => {
    if (part.type === "text") return part.text
    if (part.type === "resource")
      return "text" in part.resource ? part.resource.text : `[binary resource ${part.resource.uri}]`
    return part.type === "resource_link" ? `[resource ${part.uri}]` : `[${part.type} ${part.mimeType}]`
  })
  // Most servers give the same twice, some under a key of its own.
  const values = Predicate.isObject(structuredContent) ? Object.values(structuredContent) : []
  const forms = [structuredContent, ...(values.length === 1 ? values : [])]
  const isSaid = parts.some((text) =>
    forms.some((form) => form === text || isDeepStrictEqual(form, Result.getOrUndefined(parseJson(text)))),
  )
  return [
    ...parts,
    ...(isSaid || structuredContent === undefined ? [] : [JSON.stringify(structuredContent, unrounded)]),
  ]
    .filter(Boolean)
    .join("\n")
}

const connect = Effect.fnUntraced(function* (server: McpServer, around: ClientSetting, onLost: () => void) {
  const secrets: Expanded = new Map()
  let stderr = ""
  const failure = (doing: string) => (cause: unknown) => {
    const said = `The MCP server "${server.name}" failed ${doing}: ${messageOf(rootCause(cause))}${stderr.trim() && `\n${stderr.trim()}`}`
    return new McpError({
      server: server.name,
      message: mask(around.redact(said), secrets),
    })
  }
  // Over stdio, a probe for the newer protocol ends some older servers.
  const client = new Client(
    { name: "featuresmith", version },
    {
      jsonSchemaValidator: unchecked,
      versionNegotiation: { mode: "url" in server.transport ? "auto" : "legacy" },
    },
  )
  const transport = yield* Effect.try({
    try: () => transportOf(server, around, secrets, (text) => (stderr = (stderr + text).slice(-2000))),
    catch: failure("to start"),
  })
  yield* Effect.addFinalizer(() =>
    Effect.promise(async () => {
      client.onclose = undefined
      await Promise.allSettled([client.close(), transport.close()])
    }),
  )
  const { tools } = yield* Effect.tryPromise({
    try: async (signal) => {
      const patience = { signal, timeout: server.timeout ?? startMillis }
      await client.connect(transport, patience)
      return client.listTools(undefined, patience)
    },
    catch: failure("to start"),
  })
  client.onclose = onLost

  const call = (name: string, args: Readonly<Record<string, unknown>>): Effect.Effect<string, McpError> =>
    Effect.tryPromise({
      // Asking for progress is what lets a long call keep itself alive.
      try: (signal) =>
        client.callTool(
          { name, arguments: toData(args) as typeof args },
          {
            signal,
            timeout: server.timeout ?? silenceMillis,
            resetTimeoutOnProgress: true,
            onprogress: () => {},
          },
        ),
      catch: (cause) => {
        if ("url" in server.transport) onLost()
        return failure(`in ${name}`)(cause)
      },
    }).pipe(
      Effect.flatMap((result) =>
        result.isError
          ? Effect.fail(new McpError({ server: server.name, message: mask(resultText(result), secrets) }))
          : Effect.succeed(mask(resultText(result), secrets, credential)),
      ),
    )

  // A server's schema may use keywords beyond ours, and goes to the model whole.
  const specs = tools.map(({ name, description = "", inputSchema }) => ({
    name,
    description,
    parameters: inputSchema as JsonSchema,
  }))
  return { specs, call }
})

export const makeMcpClients: (
  around: ClientSetting,
) => Effect.Effect<McpClientsShape["toolsOf"], never, Scope.Scope> = Effect.fnUntraced(function* (around) {
  const forget = (key: string): Effect.Effect<void> => RcMap.invalidate(connections, key)
  const connections: RcMap.RcMap<
    string,
    Effect.Success<ReturnType<typeof connect>>,
    McpError
  > = yield* RcMap.make({
    lookup: (key: string) => connect(JSON.parse(key), around, () => void Effect.runFork(forget(key))),
    idleTimeToLive: around.idle,
  })
  // A server that failed or died is started anew for the next call.
  const connection = (key: string) => Effect.onError(RcMap.get(connections, key), () => forget(key))

  return (server) => {
    const key = JSON.stringify({ ...server, tools: [] })
    return Effect.map(connection(key), ({ specs }) =>
      specs.map((spec): McpTool => ({
        ...spec,
        call: (args) => Effect.scoped(Effect.flatMap(connection(key), ({ call }) => call(spec.name, args))),
      })),
    )
  }
})
