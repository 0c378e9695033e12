/** What the built-in workspace tools need at start-up. The rest loads on first use. */
import * as Effect from "effect/Effect"
import type { Named } from "../../core/plain.ts"
import type { ChangingTool } from "../../definition/feature.ts"
import { lazyImport } from "../../platform/lazy.ts"
import { CurrentInvocation } from "../action/invocation.ts"
import type { Running } from "../call.ts"

export type WorkspaceTool = "Read" | "Glob" | "Grep" | ChangingTool

const tools = lazyImport(() => import("./tools.ts"))

/** The function of a built-in workspace tool. Call those through their bindings, which check input and ask. */
export const workspaceAction =
  (name: WorkspaceTool) =>
  (input: Named): Running<string, Error> =>
    Effect.withFiber((fiber) => {
      const call = fiber.getRef(CurrentInvocation)?.call
      return call
        ? Effect.flatMap(tools, ({ runTool }) => runTool(name, input, call))
        : Effect.die(`${name} runs only as an action`)
    })
