/** A backend's connections: kept open, through its proxy, and closed with the scope. */
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type * as Http from "node:http"
import type { Backend } from "../discovery/backends.ts"
import { millisOf } from "../schema/decode.ts"

export interface Connections {
  readonly request: (options: Http.RequestOptions) => Http.ClientRequest
  /** How long the server may stay silent. */
  readonly silenceMillis: number
}

/** A local model on a processor can take many minutes over a long prompt. */
const defaultSilenceMillis = 30 * 60_000

/** The backend's own proxy, else those of the environment where Node has been told to use them. */
const proxiesFor = ({ proxy }: Backend): NodeJS.ProcessEnv | undefined => {
  if (proxy) return { HTTP_PROXY: proxy, HTTPS_PROXY: proxy }
  const { env, execArgv } = process
  return env.NODE_USE_ENV_PROXY === "1" || [...execArgv, env.NODE_OPTIONS].join().includes("--use-env-proxy")
    ? env
    : undefined
}

/** On `node:http`, which has no time-outs of its own; `fetch` gives a slow model five minutes. */
export const makeConnections = (backend: Backend): Effect.Effect<Connections, never, Scope.Scope> => {
  const settings = { keepAlive: true, proxyEnv: proxiesFor(backend) }
  const agents = new Map<string, Http.Agent>()
  const request: Connections["request"] = (options) => {
    const name = options.protocol === "https:" ? "node:https" : "node:http"
    const http = process.getBuiltinModule(name) as typeof Http
    const agent = agents.get(name) ?? new http.Agent(settings)
    agents.set(name, agent)
    return http.request({ ...options, agent })
  }
  const silenceMillis = Math.min(millisOf(backend.timeout) ?? defaultSilenceMillis, 2 ** 31 - 1)
  return Effect.as(
    Effect.addFinalizer(() => Effect.sync(() => agents.forEach((agent) => agent.destroy()))),
    { request, silenceMillis },
  )
}
