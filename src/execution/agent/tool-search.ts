/** `toolSearch: true`: the model is shown a few tools and a way to find the rest. */
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import { partsTagged } from "../../core/message.ts"
import { asText } from "../../core/text.ts"
import { indexTexts, relevanceIn, topOf } from "../../skills/text-index.ts"
import { wireName } from "../tool.ts"
import { skillToolNames } from "../../discovery/tool-aliases.ts"
import type { Tool, Toolbox } from "./toolbox.ts"

const foundAtOnce = 5

const queryOf = (args: unknown): string => asText(Predicate.hasProperty(args, "query") ? args.query : args)

/** What is on offer follows from the history alone, so a resumed run is shown the same tools. */
export const searchable = ({ tools }: Toolbox, prompt: string): Toolbox => {
  const specs = Array.from(tools.values(), ({ spec }) => spec)
  const index = indexTexts(
    specs.map(({ name, description, parameters }) => ({
      name,
      description,
      body: Object.keys(parameters.properties ?? {}).join(" "),
    })),
  )
  const find = (query: string) =>
    topOf(relevanceIn(index, query), foundAtOnce).flatMap((position) => specs[position] ?? [])
  const name = wireName("find-tools", tools)
  const finder: Tool = {
    spec: {
      name,
      description: `Searches your ${specs.length} tools, of which only a few are shown. Those it finds can then be called.`,
      parameters: {
        type: "object",
        properties: { query: { type: "string", description: "What you need to do" } },
        required: ["query"],
      },
    },
    type: "search",
    parallel: true,
    run: ({ arguments: args }) =>
      Effect.succeed(
        find(queryOf(args))
          .map((spec) => `- ${spec.name}: ${spec.description}`)
          .join("\n") || "No tool matches. Try other words.",
      ),
  }
  return {
    tools: new Map([...tools, [name, finder]]),
    offered: (history) => {
      const calls = history.flatMap((message) => partsTagged(message, "ToolCall"))
      const used = calls.flatMap((call) =>
        call.name === name ? find(queryOf(call.arguments)) : (tools.get(call.name)?.spec ?? []),
      )
      const always = skillToolNames.flatMap((each) => tools.get(each)?.spec ?? [])
      return [...new Set([finder.spec, always, find(prompt), used].flat())]
    },
  }
}
