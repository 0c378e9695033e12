/** Connections to MCP servers: one for each distinct server, shared by the runs of a layer. */
import {
  Client,
  type jsonSchemaValidator,
  ProtocolError,
  SdkHttpError,
  SSEClientTransport,
  StreamableHTTPClientTransport,
  type Transport,
} from "@modelcontextprotocol/client"
import { getDefaultEnvironment, StdioClientTransport } from "@modelcontextprotocol/client/stdio"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import { identity } from "effect/Function"
import * as Predicate from "effect/Predicate"
import * as RcMap from "effect/RcMap"
import * as Record from "effect/Record"
import * as Result from "effect/Result"
import type * as Scope from "effect/Scope"
import * as Struct from "effect/Struct"
import { toData } from "../../core/data.ts"
import { McpError } from "../../core/errors.ts"
import type { Limits } from "../../core/limits.ts"
import type { Named } from "../../core/plain.ts"
import { messageOf } from "../../core/text.ts"
import { expandEnvironment } from "../../definition/environment.ts"
import type { McpServer } from "../../definition/feature.ts"
import { looksSecret } from "../../discovery/secrets.ts"
import { rootCause, statOf } from "../../platform/files.ts"
import { onFirstUse } from "../../platform/libraries.ts"
import { version } from "../../platform/package.ts"
import { isWindows, type ProcessesShape } from "../../platform/processes.ts"
import type { JsonSchema } from "../../schema/json-schema.ts"
import { Illustrated, type McpClientsShape, type McpTool } from "../services.ts"
import { imagesIn, textIn } from "./result.ts"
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

/** The values that a server was given from the environment, by name and by the setting that they are for. */
type Expanded = Map<string, string>

/** Errors show none of them. Results keep those that are no credentials, such as a path. */
const credential = /key|token|secret|pass|auth|cred|_pat$/i

const mask = (text: string, secrets: Expanded, which = /^/): string =>
  [...secrets].reduce(
    (left, [name, value]) =>
      which.test(name)
        ? left.replaceAll(value, "<redacted>").replaceAll(JSON.stringify(value).slice(1, -1), "<redacted>")
        : left,
    text,
  )

/** `--sort-key $COLUMN` and `--key-file $HOME/key` get none, and results must still show those. */
const isCredentialFor = (setting: string, value: string): boolean =>
  credential.test(setting) && (looksSecret(value) || /pass|secret/i.test(setting)) && !statOf(value)

/** Reads `$NAME` from the environment, and notes each value. `setting` is the variable, header or argument that gets it. */
const expander =
  (server: string, secrets: Expanded) =>
  (text: string, setting = ""): string => {
    const nameFor = (written: string): string =>
      written === "MCP_AUTH" ? `MCP_${server.toUpperCase().replace(/\W/g, "_")}_AUTH` : written
    const read = (written: string): string | undefined => {
      const value = process.env[nameFor(written)]
      if (value === undefined || value.length < 8) return value
      secrets.set(nameFor(written), value)
      if (isCredentialFor(setting, value)) secrets.set(`${setting} ${written}`, value)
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
    const Http = transport.sse ? SSEClientTransport : StreamableHTTPClientTransport
    return new Http(new URL(expand(transport.url)), {
      requestInit: { headers: Record.map(transport.headers, expand) },
    })
  }
  const launch = {
    command: transport.command,
    args: transport.args.map((text, i, all) =>
      isShellScript(transport.command, all[i - 1])
        ? text
        : expand(text, `${all[i - 1]?.match(/^-[^=]*$/)?.[0] ?? ""} ${text}`),
    ),
    // PATH, HOME and the like, and nothing else: the server is not shown our API keys.
    env: { ...getDefaultEnvironment(), ...Record.map(transport.env, expand) },
  }
  // On Windows the SDK knows how to start `npx.cmd`.
  return isWindows
    ? new StdioClientTransport({ ...launch, stderr: "ignore" })
    : groupTransport(launch, processes, limits.processOutput, onStderr)
}

/** A call that has done its work is no failure for what its result's schema says, and nothing here relies on that. */
const unchecked: jsonSchemaValidator = {
  getValidator: () => (data) => ({ valid: true, data: data as never, errorMessage: undefined }),
}

/** The protocol says 404. Many servers say 400. */
const isSessionGone = (cause: unknown): boolean =>
  cause instanceof SdkHttpError &&
  (cause.status === 404 || (cause.status === 400 && /session/i.test(cause.message)))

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
  let changes = 0
  let onListChanged = (): void => {}
  // Over stdio, a probe for the newer protocol ends some older servers.
  const client = new Client(
    { name: "featuresmith", version },
    {
      jsonSchemaValidator: unchecked,
      listChanged: { tools: { autoRefresh: false, debounceMs: 0, onChanged: () => onListChanged() } },
      versionNegotiation: { mode: "url" in server.transport && !server.transport.sse ? "auto" : "legacy" },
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
  const patience = (signal: AbortSignal) => ({ signal, timeout: server.timeout ?? startMillis })
  yield* Effect.tryPromise({
    try: (signal) => client.connect(transport, patience(signal)),
    catch: failure("to start"),
  })
  const [listed, forgetList] = yield* Effect.cachedInvalidateWithTTL(
    Effect.tryPromise({
      try: (signal) => client.listTools(undefined, patience(signal)),
      catch: failure("to list its tools"),
    }),
    (exit) => (Exit.isSuccess(exit) ? Infinity : 0),
  )
  onListChanged = () => {
    changes++
    Effect.runSync(forgetList)
  }
  // Before any call, which may end the server and so fail a run that only wants the list.
  yield* listed
  client.onclose = onLost

  /** Gives `undefined` if the server has forgotten the session, and so has not run the tool. */
  const call = (name: string, args: Named): Effect.Effect<string | Illustrated | undefined, McpError> =>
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
      catch: identity,
    }).pipe(
      Effect.matchEffect({
        onFailure: (cause) => {
          // A server that answers with an error of the protocol is alive and well.
          if ("url" in server.transport && !(cause instanceof ProtocolError)) onLost()
          return transport.sessionId !== undefined && isSessionGone(cause)
            ? Effect.undefined
            : Effect.fail(failure(`in ${name}`)(cause))
        },
        onSuccess: (result) => {
          if (result.isError)
            return Effect.fail(new McpError({ server: server.name, message: mask(textIn(result), secrets) }))
          const [text, images] = [mask(textIn(result), secrets, credential), imagesIn(result)]
          return Effect.succeed(images.length > 0 ? new Illustrated(text, images) : text)
        },
      }),
    )

  const instructions = client.getInstructions()?.trim()
  const offer = Effect.suspend(() => {
    const seen = changes
    // A server's schema may use keywords beyond ours, and goes to the model whole.
    return Effect.map(listed, ({ tools }) => ({
      specs: tools.map(({ name, description = "", inputSchema }) => ({
        name,
        description,
        parameters: inputSchema as JsonSchema,
      })),
      instructions: instructions
        ? `The MCP server "${server.name}" says of its tools:\n${mask(instructions, secrets, credential)}`
        : undefined,
      hasChanged: () => changes !== seen,
    }))
  })
  return { offer, call }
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
    lookup: (key: string) => {
      // Each call that was in flight finds the same loss, and must not discard the next connection for it.
      const onLost = onFirstUse(() => Effect.runFork(forget(key)))
      return connect(JSON.parse(key), around, () => void onLost())
    },
    idleTimeToLive: around.idle,
  })
  // A server that failed or died is started anew for the next call.
  const connection = (key: string) => Effect.onError(RcMap.get(connections, key), () => forget(key))

  return Effect.fnUntraced(function* (server) {
    const key = JSON.stringify(Struct.pick(server, ["name", "transport", "timeout"]))
    const { specs, ...offer } = yield* (yield* connection(key)).offer
    const call = (name: string, args: Named) => {
      const once = Effect.scoped(Effect.flatMap(connection(key), (open) => open.call(name, args)))
      const gone = () =>
        new McpError({
          server: server.name,
          message: `The MCP server "${server.name}" keeps forgetting its session`,
        })
      return Effect.filterOrFail(
        Effect.filterOrElse(once, Predicate.isNotUndefined, () => once),
        Predicate.isNotUndefined,
        gone,
      )
    }
    return {
      ...offer,
      tools: specs.map((spec): McpTool => ({ ...spec, call: (args) => call(spec.name, args) })),
    }
  })
})
