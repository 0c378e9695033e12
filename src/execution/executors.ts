/** The executor of each form of feature. All but the commonest load on first use. */
import * as Effect from "effect/Effect"
import { lazyImport } from "../platform/lazy.ts"
import { runJavaScript } from "./action/javascript.ts"
import { type Executors, outcomeOf } from "./call.ts"

const commands = lazyImport(() => import("./action/command.ts"))
const python = lazyImport(() => import("./action/python.ts"))
const workflows = lazyImport(() => import("./workflow/run.ts"))
const agents = lazyImport(() => import("./agent/run.ts"))
const skills = lazyImport(() => import("../skills/body.ts"))

export const executorOf: Executors["Service"]["of"] = (feature) => {
  switch (feature.form) {
    case "javascript":
      return Effect.succeed(runJavaScript.bind(undefined, feature))
    case "command":
      return Effect.map(commands, ({ runCommand }) => runCommand.bind(undefined, feature))
    case "python":
      return Effect.map(python, ({ runPython }) => runPython.bind(undefined, feature))
    case "workflow":
      return Effect.map(workflows, ({ runWorkflow }) => runWorkflow.bind(undefined, feature))
    case "agent":
      return Effect.map(agents, ({ runAgent }) => runAgent.bind(undefined, feature))
    case "skill":
      return Effect.map(
        skills,
        ({ skillBody }) =>
          (_, { catalog }) =>
            Effect.map(skillBody(catalog, feature), outcomeOf),
      )
  }
}
