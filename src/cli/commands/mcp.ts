import type { Server } from "@modelcontextprotocol/server"
import { serveStdio, StdioServerTransport } from "@modelcontextprotocol/server/stdio"
import * as Command from "effect/cli/Command"
import * as Flag from "effect/cli/Flag"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as FiberSet from "effect/FiberSet"
import * as Layer from "effect/Layer"
import { join } from "node:path"
import type { Duplex } from "node:stream"
import { buildApplication } from "../../api/effect/application.ts"
import { featuresLayer } from "../../api/effect/features.ts"
import { openLayer } from "../../api/effect/open.ts"
import { isLoopback, serveHttp } from "../../api/mcp/http.ts"
import { announceChanges, servedTools, serverFactory } from "../../api/mcp/server.ts"
import { storedToken } from "../../api/mcp/token.ts"
import { isError, summarize } from "../../core/finding.ts"
import { type Catalog, lookUp } from "../../discovery/catalog.ts"
import { diagnosticsOf } from "../../discovery/diagnostics.ts"
import { Project } from "../../discovery/project.ts"
import type { RunServices } from "../../execution/call.ts"
import { reportDiagnostics } from "../diagnostics.ts"
import { note, plural, shortPath } from "../output.ts"
import { inheritedChannel, relayToChild } from "../relay.ts"
import {
  configOptions,
  misuse,
  orAbsent,
  repeated,
  type Subcommand,
  text,
  toggle,
  variables,
} from "../root.ts"

const serveChannel = (
  makeServer: () => Server,
  channel: Duplex,
  announce: Set<() => void>,
): Effect.Effect<void> =>
  Effect.callback((resume) => {
    const make = (): Server => {
      const server = makeServer()
      announce.add(() => announceChanges(server))
      return server
    }
    serveStdio(make, {
      transport: new StdioServerTransport(channel, channel, { maxBufferSize: 128 * 1024 * 1024 }),
    })
    for (const event of ["end", "close"]) channel.once(event, () => resume(Effect.void))
  })

export const command: Subcommand<"mcp"> = Command.make(
  "mcp",
  {
    also: repeated("tool", "NAME", "Also serve this, such as a built-in"),
    variables,
    http: toggle("http", "Serve over HTTP, not stdio"),
    host: text("host", "HOST", "Listen here (127.0.0.1)"),
    port: orAbsent(Flag.Int("port"), "N", "Listen on this port (8808)"),
    noToken: toggle("no-token", "On loopback: let any local account in"),
    allowedHosts: repeated("allow-host", "NAME", "A further name that clients may use"),
  },
  Effect.fnUntraced(function* ({
    also,
    variables,
    http,
    host = "127.0.0.1",
    port = 8808,
    noToken,
    allowedHosts,
  }) {
    const given = process.env.FEATURESMITH_MCP_TOKEN || undefined
    delete process.env.FEATURESMITH_MCP_TOKEN
    if (http && !isLoopback(host) && (given === undefined || noToken))
      return yield* misuse(`Serving on ${host} needs a token: set FEATURESMITH_MCP_TOKEN`)
    const channel = http ? undefined : inheritedChannel()
    if (!http && channel === undefined) return yield* relayToChild

    const announce = new Set<() => void>()
    let reported = ""
    const onChange = (catalog: Catalog): Effect.Effect<void> => {
      const errors = diagnosticsOf(catalog).filter(isError)
      const isNews = reported !== (reported = errors.map(summarize).join())
      for (const tell of announce) tell()
      return isNews ? reportDiagnostics(errors) : Effect.void
    }
    const context = yield* Layer.build(
      Layer.provideMerge(
        featuresLayer,
        openLayer<never>({ ...(yield* configOptions), watch: true }, onChange),
      ),
    )
    const { catalog } = Context.get(context, Project)
    yield* Effect.forEach(also, (name) => lookUp(catalog(), name))
    yield* onChange(catalog())
    const run = yield* Effect.provideContext(
      FiberSet.makeRuntimePromise<RunServices, unknown, never>(),
      Context.merge(context, yield* Effect.provideContext(buildApplication, context)),
    )
    const makeServer = serverFactory({ catalog, also, variables, run })
    if (channel) return yield* serveChannel(makeServer, channel, announce)

    const tokenFile =
      given === undefined && !noToken ? join(catalog().config.stateDirectory, "mcp-token") : undefined
    const token = tokenFile ? yield* storedToken(tokenFile) : noToken ? undefined : given
    const served = yield* serveHttp(makeServer, { host, port, token, allowedHosts })
    announce.add(served.announce)
    yield* note(
      `Serving ${plural(servedTools(catalog(), also).size, "tool")} at ${served.url}. Ctrl-C stops.${tokenFile ? `\nClients send "Authorization: Bearer TOKEN", with the token in ${shortPath(tokenFile)}.` : ""}`,
    )
    return yield* Effect.never
  }, Effect.scoped),
).pipe(
  Command.withShortDescription("Serve tools and skills to MCP clients"),
  Command.withDescription(
    "Serve the project's tools and skills to MCP clients.\n  An address other than loopback needs FEATURESMITH_MCP_TOKEN.",
  ),
)
