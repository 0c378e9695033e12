/** The executor of each form of feature. All but the commonest load on first use. */
import * as Effect from "effect/Effect"
import { lazyImport, withRequire } from "../platform/lazy.ts"
import { runJavaScript } from "./action/javascript.ts"
import { type Executor, outcomeOf } from "./call.ts"

const commands = lazyImport(() => import("./action/command.ts"))
const python = lazyImport(() => withRequire(() => import("./action/python.ts")))
const workflows = lazyImport(() => import("./workflow/run.ts"))
const agents = lazyImport(() => import("./agent/run.ts"))
const skills = lazyImport(() => import("../skills/body.ts"))

export const runByForm: Executor = (feature, args, call) => {
  switch (feature.form) {
    case "javascript":
      return runJavaScript(feature, args, call)
    case "command":
      return Effect.flatMap(commands, ({ runCommand }) => runCommand(feature, args, call))
    case "python":
      return Effect.flatMap(python, ({ runPython }) => runPython(feature, args, call))
    case "workflow":
      return Effect.flatMap(workflows, ({ runWorkflow }) => runWorkflow(feature, args, call))
    case "agent":
      return Effect.flatMap(agents, ({ runAgent }) => runAgent(feature, args, call))
    case "skill":
      return Effect.flatMap(skills, ({ skillBody }) =>
        Effect.map(skillBody(call.catalog, feature), outcomeOf),
      )
  }
}
