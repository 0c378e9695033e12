/** The ways to show a run with its messages. */
import * as Effect from "effect/Effect"
import { showJson } from "../core/text.ts"
import type { RunDetail } from "../durable/runs.ts"
import { printCase } from "./as-case.ts"
import { print } from "./output.ts"
import { writePage } from "./pages/page.ts"
import { runPage } from "./pages/run.ts"
import type { Stop } from "./root.ts"
import { describeEntry, describeRun } from "./run-report.ts"
import { transcriptOf } from "./transcript.ts"

interface View {
  readonly html: string | undefined
  readonly asCase: boolean
  readonly json: boolean
}

/** A step at a time: each request is whole, so together they may be longer than a string can be. */
const printInJson = Effect.fnUntraced(function* ({ steps, ...others }: RunDetail) {
  yield* print(`${showJson(others, 2).slice(0, -"\n}".length)},\n  "steps": [`)
  for (const [i, step] of steps.entries())
    yield* print(`    ${showJson(step, 2).replaceAll("\n", "\n    ")}${i < steps.length - 1 ? "," : ""}`)
  yield* print("  ]\n}")
})

export const showInFull = (run: RunDetail, { html, asCase, json }: View): Effect.Effect<void, Stop> => {
  if (html !== undefined) return writePage(html, runPage(run))
  if (asCase) return printCase(run)
  return json ? printInJson(run) : print(describeRun(run, transcriptOf(run.steps).map(describeEntry)))
}
