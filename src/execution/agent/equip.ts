/** Puts an agent's tools together for its loop. */
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type { FeatureError } from "../../core/errors.ts"
import { lazyImport } from "../../platform/lazy.ts"
import type { Call, RunServices } from "../call.ts"
import { asOffered } from "./offered.ts"
import { type Equipped, openTools, type Toolbox, toolboxOf } from "./toolbox.ts"

const toolSearch = lazyImport(() => import("./tool-search.ts"))

type Equipping = Effect.Effect<Equipment, FeatureError, RunServices | Scope.Scope>

export interface Equipment extends Toolbox {
  /** What its MCP servers tell a model. */
  readonly instructions: ReadonlyArray<string>
  /** Once a server has changed its list of tools: the tools as they are now. */
  readonly renewed: () => Equipping | undefined
}

export const equip: (
  agent: Equipped,
  prompt: string,
  hasSkills: boolean,
  call: Call,
  isRenewal?: boolean,
) => Equipping = Effect.fnUntraced(function* (agent, prompt, hasSkills, call, isRenewal = false) {
  const { tools, servers } = yield* openTools(agent, hasSkills, call)
  const all = Effect.succeed([...tools.keys()])
  const names = yield* isRenewal ? all : asOffered("tools", call, all)
  const listed = toolboxOf(names.flatMap((name) => tools.get(name) ?? []))
  const toolbox = agent.toolSearch ? (yield* toolSearch).searchable(listed, prompt) : listed
  return {
    ...toolbox,
    instructions: servers.flatMap(({ instructions }) => instructions ?? []),
    renewed: () =>
      servers.some(({ hasChanged }) => hasChanged())
        ? equip(agent, prompt, hasSkills, call, true)
        : undefined,
  }
})
