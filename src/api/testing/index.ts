/** `featuresmith/testing`: test workflows and agents with no model server. */
export { double, type Double, reply, testLayer, type TestOptions } from "./doubles.ts"
export {
  type RecordedRequest,
  type ScriptedModel,
  scriptedModel,
  type ScriptedReply,
} from "./scripted-model.ts"
