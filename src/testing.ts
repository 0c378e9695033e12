/** `featuresmith/testing`: test workflows and agents with no model server. */
export { double, type Double, reply, testLayer, type TestOptions } from "./testing/doubles.ts"
export {
  type RecordedRequest,
  type ScriptedModel,
  scriptedModel,
  type ScriptedReply,
} from "./testing/scripted-model.ts"
