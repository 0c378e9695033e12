/** `featuresmith/testing`: test workflows and agents with no model server, and run evals. */
export { EvalError } from "../../evals/open.ts"
export type { CaseReport, EvalReport, Summary, Trial } from "../../evals/report.ts"
export { type EvalOptions, runEval } from "../../evals/run.ts"
export { double, type Double, reply, testLayer, type TestOptions } from "./doubles.ts"
export {
  type RecordedRequest,
  type ScriptedModel,
  scriptedModel,
  type ScriptedReply,
} from "./scripted-model.ts"
