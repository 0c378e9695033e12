/** `featuresmith`: the Effect API, and what generated bindings import. */
export {
  Aborted,
  BudgetExceeded,
  type CallError,
  ContextOverflow,
  FeatureError,
  FeatureNotFound,
  HttpError,
  type HttpReason,
  IncompleteReply,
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
  StorageError,
  TimedOut,
  RoundsExceeded,
} from "../../core/errors.ts"
export { type Delta, type Finished, RunEvent } from "../../core/events.ts"
export type { Diagnostic } from "../../core/finding.ts"
export type { FeatureId, Kind } from "../../core/kinds.ts"
export {
  assistantMessage,
  Message,
  Part,
  textOf,
  ToolCall,
  ToolResult,
  userMessage,
} from "../../core/message.ts"
export type { InferenceResult, Stats, TypedResult, Usage } from "../../core/result.ts"
export type { Confidence } from "../../definition/feature.ts"
export { ConfigError } from "../../discovery/config.ts"
export type { Project } from "../../discovery/project.ts"
export type { Redo } from "../../durable/entries.ts"
export { type PendingApproval, RunError, RunSuspended } from "../../durable/errors.ts"
export type { PlanLine } from "../../durable/plan.ts"
export {
  type ResumeOptions,
  type RunDetail,
  Runs,
  type RunStatus,
  type RunSummary,
} from "../../durable/runs.ts"
export type { RunStep } from "../../durable/steps.ts"
export type { Trace } from "../../durable/timeline.ts"
export { type Answerer, Answers, type Question } from "../../execution/question.ts"
export { Approval, type ApprovalRequest, type Approver, type Verdict } from "../../execution/approval.ts"
export type { Executors, RunServices } from "../../execution/call.ts"
export type { ActionArgs } from "../../execution/edge/script-arguments.ts"
export type { ActionOptions } from "../../execution/edge/script-options.ts"
export type { RunOptions } from "../../execution/options.ts"
export type { McpClients, Spares } from "../../execution/services.ts"
export { type Crowding, ContextPolicy, type View } from "../../execution/agent/policy.ts"
export type { Budget } from "../../execution/meter.ts"
export { Threads, type ThreadSummary } from "../../execution/threads.ts"
export { workspaceAction } from "../../execution/workspace/action.ts"
export { Model, type ModelReply, type ModelRequest, type ModelShape } from "../../model/model.ts"
export type { Processes } from "../../platform/processes.ts"
export type { NewSkill } from "../../skills/edit.ts"
export {
  type Confirmation,
  type KeptTask,
  type LoadedSkill,
  SkillExists,
  Skills,
  type Standing,
  type TaskFilter,
} from "../../skills/service.ts"
export type { SkillDefinition, SkillMatch } from "../../skills/skill.ts"
export { bind, type Binding, type Builtins, type NeedsOf } from "./binding.ts"
export type * as Check from "./checks.ts"
export type {
  Accepted,
  Argument,
  Carried,
  Decoded,
  Encoded,
  ErrorOf,
  Uncaught,
  FieldOf,
  ResultOf,
  Returnable,
  SchemaServices,
  ServicesOf,
} from "./code-types.ts"
export { Features, type FeatureSummary, type ProjectServices } from "./features.ts"
export type { LayerOptions } from "./open.ts"
