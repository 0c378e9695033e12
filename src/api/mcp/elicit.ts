/** Puts a call's approvals and questions to the client's user, where the client offers elicitation. */
import type { ElicitRequestFormParams } from "@modelcontextprotocol/server"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import { asText, inert, showJson } from "../../core/text.ts"
import { type Approver, withApprover } from "../../execution/approval.ts"
import { type Answerer, typedAnswer, withAnswerer } from "../../execution/question.ts"
import type { Elicit } from "./rounds.ts"

type Form = ElicitRequestFormParams["requestedSchema"]

const accepted = Schema.decodeUnknownOption(
  Schema.Struct({
    action: Schema.Literal("accept"),
    content: Schema.optional(Schema.NullOr(Schema.Record(Schema.String, Schema.Unknown))),
  }),
)

export const withElicitation = <A, E, R>(
  effect: Effect.Effect<A, E, R>,
  send: Elicit | undefined,
  redact: (text: string) => string,
): Effect.Effect<A, E, R> => {
  if (send === undefined) return effect
  const elicit = (message: string, properties: Form["properties"]) =>
    Effect.map(send({ message: redact(message), requestedSchema: { type: "object", properties } }), accepted)
  const approver: Approver = ({ from, kind, name, input, command, diff, folder }) =>
    Effect.map(
      elicit(
        inert(
          `${from || "The client"} wants to run ${kind} ${name}${folder ? ` in ${folder}` : ""} with\n${diff ?? showJson(command ?? input, 2)}`,
        ),
        {},
      ),
      Option.isSome,
    )
  // A form has only flat fields, so whatever is neither a choice nor a yes or no is typed as text.
  const answerer: Answerer = ({ prompt, problem, schema, default: proposed }) => {
    const choices = schema.enum?.every(Predicate.isString) ? [...schema.enum] : undefined
    const answer: Form["properties"][string] =
      schema.type === "boolean"
        ? { type: "boolean", ...(Predicate.isBoolean(proposed) && { default: proposed }) }
        : {
            type: "string",
            ...(choices
              ? { enum: choices }
              : schema.type !== "string" && { description: `JSON that fits ${showJson(schema)}` }),
            ...(proposed !== undefined && { default: redact(asText(proposed)) }),
          }
    return Effect.map(
      elicit(problem ? `${prompt}\n${problem}` : prompt, { answer }),
      Option.map(({ content }) =>
        Predicate.isString(content?.answer) ? typedAnswer(schema, content.answer) : content?.answer,
      ),
    )
  }
  return withAnswerer(withApprover(effect, approver), answerer)
}
