import * as Argument from "effect/cli/Argument"
import * as Command from "effect/cli/Command"
import * as Flag from "effect/cli/Flag"
import * as Effect from "effect/Effect"
import { withApplication } from "../../api/effect/application.ts"
import { evalsIn } from "../../discovery/evals/load.ts"
import { newestCatalog } from "../../discovery/project.ts"
import { openEval } from "../../evals/open.ts"
import { faultIn, runEval } from "../../evals/run.ts"
import { describeEval, progressBar } from "../eval-report.ts"
import { divertStdout, print, printJson } from "../output.ts"
import { evalPage } from "../pages/eval.ts"
import { writePage } from "../pages/page.ts"
import {
  failure,
  inProject,
  json,
  misuse,
  operand,
  orAbsent,
  type Subcommand,
  text,
  toggle,
} from "../root.ts"

export const command: Subcommand<"eval"> = Command.make(
  "eval",
  {
    names: operand("name", "The evals to run; default: all").pipe(Argument.atLeast(0)),
    record: toggle("record", "Buy the replies that are stale, and make this the baseline"),
    anew: toggle("anew", "With --record: buy every reply again"),
    replay: toggle("replay", "Use recorded replies alone"),
    trials: orAbsent(Flag.Int("trials"), "N", "Run each case this often"),
    concurrency: orAbsent(Flag.Int("concurrency"), "N", "Trials at once"),
    model: text("model", "NAME", "The model to measure"),
    backend: text("backend", "NAME", "The backend to measure"),
    html: text("html", "FILE", "Also write the results as a page"),
    json,
  },
  Effect.fnUntraced(function* ({ names: given, record, replay, html, json, ...options }) {
    if (record && replay) return yield* misuse("--record and --replay cannot be used together")
    const mode = record ? "record" : replay ? "replay" : "live"
    const fault = faultIn({ ...options, mode })
    if (fault) return yield* misuse(fault)
    const catalog = yield* newestCatalog
    const names = given.length > 0 ? given : evalsIn(catalog).map(({ name }) => name)
    if (names.length === 0)
      return yield* failure("There are no evals; they are YAML files in features/evals/")
    divertStdout()
    // A mistake in the last must not come to light after the first has been paid for.
    if (names.length > 1)
      yield* Effect.forEach(names, (name) => openEval(name, mode, catalog), { discard: true })
    const reports = yield* withApplication(
      Effect.forEach(names, (name, i) =>
        Effect.tap(runEval(name, { ...options, mode, onTrial: progressBar(name) }), (report) =>
          json ? Effect.void : print(`${i > 0 ? "\n" : ""}${describeEval(report, record)}`),
        ),
      ),
    )
    if (html !== undefined) yield* writePage(html, evalPage(reports))
    if (json) yield* printJson(reports)
    return reports.every(({ ok }) => ok) ? undefined : yield* failure()
  }, inProject),
).pipe(Command.withDescription("Run evals, and compare them with their baselines"))
