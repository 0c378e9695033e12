/** `featuresmith/promise`: Agent Smith's API. Feature files that import `@agent-smith/core` get this module. */
import * as Predicate from "effect/Predicate"
import { readWorkflow } from "./discovery.ts"
import { execute, extractBetweenTags } from "./processes.ts"
import { sessionCatalog } from "./session.ts"

export {
  type HistoryTurn,
  toMessages,
  type ToolTurn,
  toTurns,
  type TurnCall as ToolCall,
} from "../../execution/edge/turns.ts"
export type { Callbacks } from "./callbacks.ts"
export {
  _readSkills,
  extractAgentToolDocAndVariables,
  extractToolDoc,
  type FeatureFiles as Features,
  type FeatureSpec,
  type FeatureType,
  getFeatureSpec,
  readFeaturesDirs,
  readUserCmd,
  readWorkflow,
  updateAliases,
  updateAllFeatures,
  updateFeatures,
  type UserCmd,
  type WorkflowStep,
} from "./discovery.ts"
export {
  type AgentExecutor,
  type AgentResult as InferenceResult,
  executeAction,
  executeAdaptater,
  executeAgent,
  type ExecuteOptions,
  executeWorkflow,
  type FeatureExecutor,
  useAgentExecutor,
} from "./execute.ts"
export { conf, db } from "./registry.ts"
export { createJsAction, execute, runPyScript, systemAction } from "./processes.ts"
export type { IndexedTool as ToolSpec } from "../../discovery/index/rows.ts"

export const fs: { readonly readWorkflow: typeof readWorkflow } = { readWorkflow }

export const utils: {
  readonly execute: typeof execute
  readonly extractBetweenTags: typeof extractBetweenTags
} = { execute, extractBetweenTags }

/** Loads the catalog, which first use does anyway. */
export const state: { readonly init: () => Promise<void> } = { init: async () => void sessionCatalog() }

/** Plugins add these to Commander commands. A cmd gets them here through the `all` preset. */
export const allOptions: ReadonlyArray<never> = []

/** Splits what Commander passes to an action: positional values, then the options, then the command. */
export const parseCommandArgs = (
  values: ReadonlyArray<unknown>,
): { args: Array<unknown>; options: Record<string, unknown> } => ({
  args: values.filter((value) => !Predicate.isObject(value) && value !== undefined).flat(),
  options: values.find(Predicate.isObject) ?? {},
})
