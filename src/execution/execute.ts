/** The one way to run a feature: limits, validation, tracing and recording, around the executor of its form. */
import * as Effect from "effect/Effect"
import { type FeatureError, limitExceeded } from "../core/errors.ts"
import type { Feature } from "../definition/feature.ts"
import { lazyImport } from "../platform/lazy.ts"
import { runJavaScript } from "./action/javascript.ts"
import type { Arguments, Input } from "./arguments.ts"
import { checkInput, checkOutput } from "./bind.ts"
import type { Call, FeatureExecutor } from "./call.ts"
import { type SpanSpec, traced } from "./tracing.ts"

const programs = lazyImport(() => import("./action/program.ts"))
const workflows = lazyImport(() => import("./workflow/run.ts"))
const agents = lazyImport(() => import("./agent/run.ts"))
const skills = lazyImport(() => import("../skills/body.ts"))

const dispatch: FeatureExecutor = (feature, args, call) => {
  switch (feature.form) {
    case "javascript":
      return runJavaScript(feature, args, call)
    case "command":
      return Effect.flatMap(programs, ({ runCommand }) => runCommand(feature, args, call))
    case "python":
      return Effect.flatMap(programs, ({ runPython }) => runPython(feature, args, call))
    case "workflow":
      return Effect.flatMap(workflows, ({ runWorkflow }) => runWorkflow(feature, args, call))
    case "agent":
      return Effect.flatMap(agents, ({ runAgent }) => runAgent(feature, args, call))
    case "skill":
      return Effect.flatMap(skills, ({ skillBody }) => skillBody(call.catalog, feature))
  }
}

const perform: FeatureExecutor = (feature, args, call) => {
  const double = call.host.double(feature)
  const run = double ? double(args.plain) : dispatch(feature, args, call)
  const { output } = feature
  // An agent checks its own output, since it can ask the model again.
  return output && feature.form !== "agent"
    ? Effect.flatMap(run, (result) => checkOutput(feature, output, result, call))
    : run
}

const spanOf = ({ kind, name, description }: Feature, args: Arguments, call: Call): SpanSpec<unknown> => {
  const operation = kind === "agent" || kind === "workflow" ? `invoke_${kind}` : undefined
  return {
    name: `${operation ?? kind} ${name}`,
    attributes: {
      "featuresmith.kind": kind,
      "featuresmith.name": name,
      "featuresmith.run.id": call.journal?.runId,
      "gen_ai.operation.name": operation,
      ...(operation && { [`gen_ai.${kind}.name`]: name }),
      ...(kind === "agent" && { "gen_ai.agent.description": description }),
    },
    content: (result) => ({ "featuresmith.input": args.plain, "featuresmith.result": result }),
  }
}

export const execute = (feature: Feature, input: Input, outer: Call): Effect.Effect<unknown, FeatureError> =>
  Effect.suspend((): Effect.Effect<unknown, FeatureError> => {
    const { limits } = outer.catalog.config
    const { kind, name } = feature
    if (outer.depth >= limits.depth)
      return Effect.fail(limitExceeded(limits, "depth", `${kind} ${name} is nested deeper than`))
    const call = { ...outer, depth: outer.depth + 1 }
    return Effect.flatMap(checkInput(feature, input, call), (args) => {
      const run = call.journal
        ? call.journal.once(
            { kind, name, feature, input: [args.shape, args.named, args.values] },
            call,
            (inner) => perform(feature, args, inner),
          )
        : perform(feature, args, call)
      return traced(call, () => spanOf(feature, args, call), run)
    })
  })
