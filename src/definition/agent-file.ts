/** The keys of an agent file, as written. */
import * as Schema from "effect/Schema"
import { OpenMap, optional, Scalar, Strings } from "../schema/decode.ts"
import { declarationFields } from "./tool.ts"
import { Steps } from "./step-file.ts"

const Variables = Schema.Union([OpenMap, Strings])

export const AgentFile = Schema.Struct({
  ...declarationFields,
  prompt: Schema.String.annotate({ description: "The template of the user message." }),
  model: optional(Schema.Union([Schema.String, Schema.Finite, OpenMap]), "The model's name on the backend."),
  backend: optional(Schema.String, "A backend from the config."),
  template: optional(
    Schema.Struct({
      system: optional(Schema.String, "The template of the system message."),
      assistant: optional(Schema.String, "The opening of the reply, for the model to continue."),
      stop: optional(Schema.Union([Strings, Schema.String]), "Strings that end the reply."),
      afterSystem: optional(Schema.Unknown, "Ignored."),
    }),
    "The messages around the prompt.",
  ),
  inferParams: optional(OpenMap, "Sampling settings, sent in the request body."),
  variables: optional(
    Schema.Struct({ required: Schema.optionalKey(Variables), optional: Schema.optionalKey(Variables) }),
    "The {variables} of the templates.",
  ),
  shots: optional(Schema.Array(Schema.Struct({ user: Scalar, assistant: Scalar })), "Example exchanges."),
  tools: optional(Strings, "Actions, workflows and agents that the model may call; `name?` asks first."),
  toolsList: optional(Strings, "Same as tools."),
  toolSearch: optional(
    Schema.Boolean,
    "Lets the model find its tools by search instead of sending them all.",
  ),
  mcp: optional(Schema.Unknown, "MCP servers by name, or a list of those in .mcp.json."),
  skills: optional(
    Schema.Union([Strings, Schema.Literal("auto")]),
    "Skills to offer; `auto` picks by prompt.",
  ),
  role: optional(Schema.String, "Favours skills that list this role."),
  router: optional(Schema.Boolean, "Ends after its first round of tool calls, with their results."),
  partial: optional(Schema.Boolean, "Accepts a reply that was cut, filtered or refused."),
  workflow: optional(
    Schema.Struct({ before: Schema.optionalKey(Steps), after: Schema.optionalKey(Steps) }),
    "Steps that prepare the prompt, and steps that take the reply.",
  ),
  ctx: optional(
    Schema.Finite,
    "The most tokens that a request may take, with its reply. Default: the backend's window.",
  ),
  models: optional(Schema.Unknown, "Ignored."),
  modelpack: optional(Schema.Unknown, "Ignored."),
})

export type AgentFile = typeof AgentFile.Type
