/**
 * How a call reaches the client's user. From protocol revision 2026-07-28 a server sends no requests: it answers with
 * its question, and is called again. The call waits in memory meanwhile, so that none of its steps runs twice.
 */
import {
  type CallToolResult,
  CLIENT_CAPABILITIES_META_KEY,
  type ElicitRequestFormParams,
  inputRequired,
  type InputRequiredResult,
  type Server,
  type ServerContext,
} from "@modelcontextprotocol/server"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Queue from "effect/Queue"

/** Gives the client's response, unchecked. */
export type Elicit = (params: ElicitRequestFormParams) => Effect.Effect<unknown>

export interface Caller {
  readonly signal: AbortSignal
  /** Absent where the client offers none. */
  readonly elicit: Elicit | undefined
  /** The request that is open for this call, if one is. */
  readonly request: () => ServerContext["mcpReq"] | undefined
}

type Reply = CallToolResult | InputRequiredResult
type Serve = (caller: Caller) => Promise<CallToolResult>

const patienceMillis = 3_600_000

const expired: CallToolResult = {
  isError: true,
  content: [{ type: "text", text: "The call that asked this has ended, or has had its answer" }],
}

export const roundTrips = (): ((server: Server, context: ServerContext, serve: Serve) => Promise<Reply>) => {
  const waiting = new Map<unknown, (context: ServerContext) => Promise<Reply>>()

  const hold = (first: ServerContext, serve: Serve): Promise<Reply> => {
    const ending = new AbortController()
    const end = (): void => ending.abort()
    const replies = Effect.runSync(Queue.unbounded<() => Reply | Promise<Reply>>())
    let open: ServerContext["mcpReq"] | undefined
    const next = async ({ mcpReq }: ServerContext): Promise<Reply> => {
      open = mcpReq
      mcpReq.signal.addEventListener("abort", end)
      const reply = await Effect.runPromise(Queue.take(replies))
      mcpReq.signal.removeEventListener("abort", end)
      open = undefined
      return reply()
    }
    const elicit: Elicit = (params) =>
      Effect.callback((resume) => {
        Queue.offerUnsafe(replies, () => {
          const requestState = crypto.randomUUID()
          const timer = setTimeout(() => waiting.delete(requestState) && end(), patienceMillis).unref()
          waiting.set(requestState, (context) => {
            clearTimeout(timer)
            waiting.delete(requestState)
            resume(Effect.succeed(context.mcpReq.inputResponses?.reply))
            return next(context)
          })
          return inputRequired({ inputRequests: { reply: inputRequired.elicit(params) }, requestState })
        })
      })
    const reply = next(first)
    const result = serve({ signal: ending.signal, elicit, request: () => open })
    void Promise.allSettled([result]).then(() => Queue.offerUnsafe(replies, () => result))
    return reply
  }

  return async (server, context, serve) => {
    const { mcpReq } = context
    const state = mcpReq.requestState()
    if (state !== undefined) return waiting.get(state)?.(context) ?? expired
    const stated: unknown = mcpReq.envelope && Reflect.get(mcpReq.envelope, CLIENT_CAPABILITIES_META_KEY)
    if (Predicate.hasProperty(stated, "elicitation")) return hold(context, serve)
    const elicit: Elicit = (params) =>
      Effect.orElseSucceed(
        Effect.tryPromise((signal) =>
          mcpReq.elicitInput(params, { signal, timeout: patienceMillis, relatedRequestId: mcpReq.id }),
        ),
        () => undefined,
      )
    return serve({
      signal: mcpReq.signal,
      elicit: server.getClientCapabilities()?.elicitation && elicit,
      request: () => mcpReq,
    })
  }
}
