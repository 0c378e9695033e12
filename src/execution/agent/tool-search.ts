/** `toolSearch: true`: the model is shown a few tools and a way to find the rest. */
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import { asText } from "../../core/text.ts"
import type { HistoryTurn } from "../../model/model.ts"
import { TextIndex, topOf } from "../../skills/text-index.ts"
import { wireName } from "../tool.ts"
import type { Tool, Toolbox } from "./toolbox.ts"

const foundAtOnce = 5

const queryOf = (args: unknown): string => asText(Predicate.hasProperty(args, "query") ? args.query : args)

/** What is on offer follows from `history` alone, so a resumed run is shown the same tools. */
export const searchable = (
  { tools }: Toolbox,
  prompt: string,
  history: ReadonlyArray<HistoryTurn>,
): Toolbox => {
  const specs = Array.from(tools.values(), ({ spec }) => spec)
  const index = new TextIndex(
    specs.map(({ name, description, parameters }) => ({
      name,
      description,
      body: Object.keys(parameters.properties ?? {}).join(" "),
    })),
  )
  const find = (query: string) =>
    topOf(index.score(query).relevance, foundAtOnce).flatMap((position) => specs[position] ?? [])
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
    offered: () => {
      const calls = history.flatMap((turn) => turn.tools ?? []).map(({ call }) => call)
      const used = calls.flatMap((call) =>
        call.name === name ? find(queryOf(call.arguments)) : (tools.get(call.name)?.spec ?? []),
      )
      const always = tools.get("load-skill")?.spec ?? []
      return [...new Set([finder.spec, always, find(prompt), used].flat())]
    },
  }
}
