/** Showing exactly what will run, and asking on a terminal. */
import * as Effect from "effect/Effect"
import * as Semaphore from "effect/Semaphore"
import { createInterface } from "node:readline/promises"
import { isatty } from "node:tty"
import { showJson } from "../core/text.ts"
import type { ApprovalRequest, Approver } from "../execution/approval.ts"
import { inert, note, paint } from "./output.ts"

const shellWord = (word: string): string =>
  /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`

export const describeRequest = ({ kind, name, input, command, from }: ApprovalRequest): string => {
  const details = [showJson(input, 2), ...(command ? [`$ ${command.map(shellWord).join(" ")}`] : [])]
  return `${inert(from)} wants to run ${kind} ${paint("bold", inert(name))} with\n${inert(details.join("\n")).replace(/^/gm, "    ")}`
}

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

/** `undefined` when there is nobody to ask. `pause` keeps other output off the question. */
export const approverFor = (
  yes: boolean,
  pause: <A>(effect: Effect.Effect<A>) => Effect.Effect<A>,
): Approver | undefined => {
  if (yes) return () => Effect.succeed(true)
  if (!isatty(0) || !isatty(2)) return undefined
  const oneAtATime = Semaphore.makeUnsafe(1)
  return (request) =>
    note(describeRequest(request)).pipe(
      Effect.andThen(askLine(`${paint("yellow", "Allow?")} [y/N] `)),
      Effect.map((answer) => /^y(es)?$/i.test(answer?.trim() ?? "")),
      pause,
      (asking) => oneAtATime.withPermit(asking),
    )
}
