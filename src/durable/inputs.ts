/** What a call was given, as people are shown it. */
import { own } from "../core/plain.ts"
import type { Feature } from "../definition/feature.ts"
import { type Arguments, type Call, plainOf } from "../execution/call.ts"
import { HandedOn } from "../execution/edge/arguments.ts"
import type { Work } from "../execution/journal.ts"

/** With the variables that an agent takes from its callers. */
const inputOfAgent = (agent: Feature, { named }: Arguments, { catalog, options }: Call): unknown => {
  const inherited = (catalog.signature(agent).parameters ?? [])
    .map(({ name }) => [name, own(options.variables, name)] as const)
    .filter(([, value]) => value !== undefined)
  return { ...Object.fromEntries(inherited), ...named }
}

/** By name, wherever each value has one. */
const inputOfFeature = (args: Arguments): unknown => {
  const names = Object.keys(args.named).length
  return names > 0 && names >= args.values.length ? args.named : plainOf(args)
}

/** A model's is noted as it is sent, since that may be less than the whole conversation. */
export const inputOfWork = (work: Work, call: Call): unknown => {
  switch (work._tag) {
    case "Feature": {
      const { feature, input, args } = work
      if (args === undefined) return input instanceof HandedOn ? plainOf(input.args) : input
      return feature.form === "agent" ? inputOfAgent(feature, args, call) : inputOfFeature(args)
    }
    case "Tool":
      return work.call.arguments
    case "Question":
      return { prompt: work.question.prompt, default: work.question.default }
    case "Turn":
    case "Note":
      return undefined
  }
}
