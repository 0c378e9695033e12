/** `featuresmith`: the Effect API, and what generated bindings import. */
export {
  bind,
  type Binding,
  type ErrorOf,
  type FieldOf,
  type ResultOf,
  type SelfContained,
} from "./binding.ts"
export { Features, type FeatureSummary, type LayerOptions } from "./features.ts"
export { Runs } from "./runs.ts"
export type { Confidence } from "../../definition/feature.ts"
export type { FeatureId, Kind } from "../../core/kinds.ts"
export type { Diagnostic } from "../../core/finding.ts"
export { ConfigError } from "../../discovery/config.ts"
export type { RunStatus } from "../../durable/sqlite/runs-db.ts"
export type { RunDetail, RunSummary } from "../../durable/runs.ts"
export { type PendingApproval, RunError, RunSuspended, type Trace } from "../../durable/store.ts"
export type { ActionArgs, ActionOptions } from "../../execution/action/javascript.ts"
export type { InferenceResult, TypedResult } from "../../execution/agent/result.ts"
export { Approval, type Approver } from "../../execution/approval.ts"
export type { ApprovalRequest, RunOptions } from "../../execution/call.ts"
export {
  Aborted,
  type CallError,
  type FeatureError,
  FeatureNotFound,
  HttpError,
  type HttpReason,
  InvalidInput,
  InvalidOutput,
  JsError,
  LimitExceeded,
  McpError,
  PythonError,
  Refused,
  ShellError,
  StaleBinding,
  StepError,
  TimedOut,
} from "../../core/errors.ts"
export type { Finished, RunEvent } from "../../execution/events.ts"
export type {
  HistoryTurn,
  Model,
  ModelReply,
  ModelRequest,
  Stats,
  ToolCall,
  ToolTurn,
  Usage,
} from "../../model/model.ts"
export type { NewSkill } from "../../skills/edit.ts"
export { SkillExists, Skills, type Standing } from "../../skills/service.ts"
export type { SkillDefinition, SkillMatch } from "../../skills/skill.ts"
export { StorageError } from "../../platform/files.ts"
