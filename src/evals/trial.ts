/** One run of one case, and its verdict. */
import * as Cause from "effect/Cause"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Result from "effect/Result"
import { chainOf, type HttpError, McpError, StorageError } from "../core/errors.ts"
import { partsTagged, type ToolCall } from "../core/message.ts"
import { own } from "../core/plain.ts"
import { isInferenceResult, type Usage } from "../core/result.ts"
import { messageOf, showValue } from "../core/text.ts"
import type { EvalCase } from "../definition/eval.ts"
import type { Catalog } from "../discovery/catalog.ts"
import type { LoadedEval } from "../discovery/evals/load.ts"
import { Approval } from "../execution/approval.ts"
import { Executors, type Running, type RunServices } from "../execution/call.ts"
import type { RunOptions } from "../execution/options.ts"
import { Answers } from "../execution/question.ts"
import { McpClients } from "../execution/services.ts"
import { startOutcome } from "../execution/start.ts"
import { Threads } from "../execution/threads.ts"
import { totalUsage } from "./compare.ts"
import { asData, missedError, missedOf, type Observed } from "./expectations.ts"
import { objectionsOf } from "./judge.ts"
import type { Trial } from "./report.ts"
import { guardedExecutor, guardedServers, ownThreads, type Rules } from "./stand-ins.ts"
import { Spoilers, type Tape, unjudged } from "./tape.ts"
import { isServerError, type Watcher } from "./taped-model.ts"
import { withTape } from "./taped-services.ts"

export interface Bench {
  readonly loaded: LoadedEval
  readonly catalog: Catalog
  readonly services: Context.Context<RunServices>
  readonly options: RunOptions
}

/** What the feature's models have said and used. */
class Account {
  readonly attempts: Array<ToolCall> = []
  readonly used: Array<Usage> = []
  /** By request, until one of its attempts succeeds. */
  readonly outages = new Map<string, HttpError>()
  millis = 0

  readonly note: Watcher = ({ exchange: { key, millis = 0 }, outcome }) => {
    this.millis += millis
    if (isServerError(outcome)) return void this.outages.set(key, outcome)
    this.outages.delete(key)
    if (outcome instanceof Error) return
    this.used.push(outcome.usage)
    this.attempts.push(...partsTagged(outcome.message, "ToolCall"))
  }
}

/** The eval's file has approved all that can run. */
const standingIn = (
  services: Context.Context<RunServices>,
  rules: Rules,
  { answers }: EvalCase,
): Context.Context<RunServices> =>
  services.pipe(
    Context.add(Executors, guardedExecutor(Context.get(services, Executors), rules)),
    Context.add(McpClients, guardedServers(Context.get(services, McpClients), rules)),
    Context.add(Threads, ownThreads()),
    Context.add(Approval, () => Effect.succeed(true)),
    Context.add(Answers, ({ name, problem }) =>
      problem
        ? unjudged(`The question "${name}" needs an entry in "answers": ${problem}`)
        : Effect.succeed(Option.some(own(answers, name))),
    ),
  )

export const runTrial = (
  each: EvalCase,
  { loaded, catalog, services, options }: Bench,
  tape: Tape,
  watch: Watcher,
): Effect.Effect<Trial> =>
  Effect.suspend(() => {
    const { subject, allow } = loaded
    const expectations = [each.expect ?? [], loaded.expect ?? []].flat()
    const doubles = [...each.doubles, ...loaded.doubles]
    const mentioned = [
      ...doubles,
      ...allow,
      ...expectations.flatMap(({ calls = [], notCalls }) => [...calls, ...notCalls]),
    ]
    const rules: Rules = { doubles, allow, mentioned, calls: [] }
    const account = new Account()
    const spoilers: Array<string> = []
    const provided = <A>(run: Running<A, never>, guards: Rules, note?: Watcher): Effect.Effect<A> => {
      const taped = withTape(services, tape, catalog, (heard) =>
        [note, watch].forEach((hear) => hear?.(heard)),
      )
      return Effect.provideContext(run, Context.add(standingIn(taped, guards, each), Spoilers, spoilers))
    }
    let said = ""

    const problems = Effect.gen(function* () {
      const { kind, name } = subject
      const started = startOutcome({ kind, name }, structuredClone(each.input), options, { checking: "mend" })
      const result = yield* provided(Effect.result(started), rules, account.note)
      const { value } = Result.getOrUndefined(result) ?? {}
      const error = Result.isFailure(result) ? result.failure : undefined
      const output = asData(value)
      said = error ? messageOf(error) : isInferenceResult(value) ? value.text : showValue(output ?? "")

      const wanted = expectations.find((expectation) => expectation.error)?.error
      const outage =
        account.outages.values().next().value ??
        chainOf(error).find((link) => link instanceof McpError || link instanceof StorageError)
      if (outage && outage._tag !== wanted) return yield* unjudged(outage.message)
      const observed: Observed = { output, text: said, error, calls: rules.calls, attempts: account.attempts }
      const unwanted = missedError(wanted, observed)
      if (unwanted.length > 0) return unwanted
      const exhibits = { input: each.input, output, text: said, prompt: said }
      const objections = Effect.forEach(
        expectations.flatMap(({ judges }) => judges),
        (judge) => objectionsOf(judge, exhibits, catalog),
      )
      return [
        ...expectations.flatMap((expectation) => missedOf(expectation, observed)),
        ...(yield* provided(objections, { ...rules, calls: [] })).flat(),
      ]
    })

    const { redact } = catalog.config.secrets
    const ended = (status: Trial["status"], found: ReadonlyArray<string>): Effect.Effect<Trial> =>
      Effect.succeed({
        status,
        problems: found.map(redact),
        said: redact(said),
        calls: rules.calls.map(({ names }) => names[0]),
        usage: totalUsage(account.used),
        millis: account.millis,
      })
    return Effect.matchCauseEffect(problems, {
      onSuccess: (found) =>
        spoilers.length > 0
          ? ended("errored", spoilers.slice(0, 1))
          : ended(found.length > 0 ? "failed" : "passed", found),
      onFailure: (cause) => ended("errored", [messageOf(Cause.squash(cause))]),
    })
  })
