/** Showing exactly what will run, and asking on a terminal. */
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import * as Semaphore from "effect/Semaphore"
import { createInterface } from "node:readline/promises"
import { isatty } from "node:tty"
import { showJson } from "../core/text.ts"
import type { PendingApproval } from "../durable/errors.ts"
import { type ApprovalRequest, type Approver, withApprover } from "../execution/approval.ts"
import { type Answerer, type Question, typedAnswer, withAnswerer } from "../execution/question.ts"
import type { JsonSchema } from "../schema/json-schema.ts"
import { showType, typeOf } from "../schema/type.ts"
import { inert, note, paint, shortPath } from "./output.ts"

const shellWord = (word: string): string =>
  /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`

const describeQuestion = ({ prompt, schema, default: proposed, problem }: Omit<Question, "name">): string =>
  [
    `${paint("bold", inert(prompt))} ${paint("dim", `(${inert(showType(typeOf(schema, "given")))})`)}`,
    ...(proposed === undefined
      ? []
      : [inert(Predicate.isString(proposed) ? proposed : showJson(proposed, 2)).replace(/^/gm, "    ")]),
    ...(problem ? [paint("red", inert(problem))] : []),
  ].join("\n")

const paintDiff = (diff: string): string =>
  inert(diff.replace(/\n$/, "")).replace(/^[+-].*/gm, (line) =>
    paint(line.startsWith("+") ? "green" : "red", line),
  )

export const describeRequest = ({
  kind,
  name,
  input,
  command,
  diff,
  folder,
  from,
  question,
}: ApprovalRequest): string => {
  if (question)
    return `${inert(from || "The run")} asks: ${describeQuestion({ ...question, schema: question.schema as JsonSchema, default: input ?? undefined })}`
  const details = [showJson(input, 2), ...(command ? [`$ ${command.map(shellWord).join(" ")}`] : [])]
  const place = folder === undefined || folder === process.cwd() ? "" : ` in ${inert(shortPath(folder))}`
  const shown = diff === undefined ? inert(details.join("\n")) : paintDiff(diff)
  return `${inert(from)} wants to run ${kind} ${paint("bold", inert(name))}${place} with\n${shown.replace(/^/gm, "    ")}`
}

/** Where there are several, each has the flag that picks it. */
export const describeWaiting = (approvals: ReadonlyArray<PendingApproval>): Array<string> =>
  approvals.map(
    (each) =>
      `${approvals.length > 1 ? `${paint("dim", `--only=${each.id}`)}\n` : ""}${describeRequest(each)}`,
  )

/** One line from the terminal; `undefined` at the end of input. Ctrl-C interrupts the command. */
export const askLine = (prompt: string): Effect.Effect<string | undefined> =>
  Effect.acquireUseRelease(
    Effect.sync(() =>
      createInterface({ input: process.stdin, output: process.stderr }).on("SIGINT", () =>
        process.emit("SIGINT"),
      ),
    ),
    (terminal) =>
      Effect.callback<string | undefined>((resume) => {
        terminal
          .once("close", () => resume(Effect.undefined))
          .question(prompt)
          .then(
            (line) => resume(Effect.succeed(line)),
            () => resume(Effect.undefined),
          )
      }),
    (terminal) => Effect.sync(() => terminal.close()),
  )

/** Has the person at the terminal, if there is one, approve and answer. `pause` keeps other output off the question. */
export const withTerminal = <A, E, R>(
  effect: Effect.Effect<A, E, R>,
  yes: boolean,
  pause: <B>(effect: Effect.Effect<B>) => Effect.Effect<B>,
): Effect.Effect<A, E, R> => {
  const oneAtATime = Semaphore.makeUnsafe(1)
  const ask = (shown: string, prompt: string): Effect.Effect<string | undefined> =>
    oneAtATime.withPermit(pause(Effect.andThen(note(shown), askLine(prompt))))
  const approver: Approver = (request) =>
    Effect.map(ask(describeRequest(request), `${paint("yellow", "Allow?")} [y/N] `), (answer) =>
      /^y(es)?$/i.test(answer?.trim() ?? ""),
    )
  const answerer: Answerer = (question) =>
    Effect.map(
      ask(
        describeQuestion(question),
        paint("yellow", question.default === undefined ? "> " : "Enter keeps it > "),
      ),
      (line) =>
        Option.map(Option.fromUndefinedOr(line), (text) =>
          text === "" ? undefined : typedAnswer(question.schema, text),
        ),
    )
  const isAttended = isatty(0) && isatty(2)
  return withAnswerer(
    withApprover(effect, yes ? () => Effect.succeed(true) : isAttended ? approver : undefined),
    isAttended ? answerer : undefined,
  )
}
