/** A feature's input from the command line: operands, its own flags, `--input` and stdin. */
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import * as Result from "effect/Result"
import { mayHoldNumerals, readUnsettled, readValue } from "../core/numerals.ts"
import { asText } from "../core/text.ts"
import type { Feature } from "../definition/feature.ts"
import { fill } from "../definition/template.ts"
import type { RunOptions } from "../execution/options.ts"
import type { Parameter } from "../schema/json-schema.ts"
import { conform } from "../schema/validate.ts"
import { plural } from "./output.ts"
import { misuse, type Stop } from "./root.ts"
import { readStdin } from "./stdin.ts"

export interface Given {
  readonly args: ReadonlyArray<string>
  /** The text of `--input`. */
  readonly inline: string | undefined
  readonly named: Readonly<Record<string, unknown>>
  /** Whether stdin may be read. */
  readonly stdin: boolean
}

/** A parameter's schema settles whether 1.10 is a number or those digits. What is wrong is left for the call to name. */
const readInput = (json: string, parameters: ReadonlyArray<Parameter>): Result.Result<unknown, string> =>
  Result.map(readValue(json), (plain) => {
    if (!mayHoldNumerals(json)) return plain
    const exact = Result.getOrUndefined(readUnsettled(json))
    const settle = (value: unknown, unsettled: unknown, parameter: Parameter | undefined): unknown =>
      parameter
        ? Result.getOrElse(
            conform(parameter.schema, unsettled, { coerce: true, defaults: false }),
            () => value,
          )
        : value
    if (Predicate.isObject(plain) && Predicate.isObject(exact))
      return Record.map(plain, (value, key) =>
        settle(
          value,
          exact[key],
          parameters.find(({ name }) => name === key),
        ),
      )
    const items = [exact].flat()
    return [plain].flat().map((value, i) => settle(value, items[i], parameters[i]))
  })

export const gatherInput: (
  feature: Feature,
  parameters: ReadonlyArray<Parameter> | undefined,
  given: Given,
) => Effect.Effect<unknown, Stop> = Effect.fnUntraced(function* (
  feature,
  parameters,
  { args, inline, named: flagged, stdin },
) {
  const explicit = inline === "-" || args.includes("-")
  const piped = explicit ? ((yield* readStdin({ needed: true })) ?? "") : ""
  const unflagged = (parameters ?? []).filter(({ name }) => !(name in flagged))
  const parsed =
    inline === undefined ? Result.succeed({}) : readInput(inline === "-" ? piped : inline, unflagged)
  if (Result.isFailure(parsed)) return yield* misuse(`--input is not JSON: ${parsed.failure}`)
  const named = { ...(Predicate.isObject(parsed.success) && parsed.success), ...flagged }
  const values: Array<unknown> = [
    ...(Predicate.isObject(parsed.success) ? [] : [parsed.success].flat()),
    ...args.map((arg) => (arg === "-" ? piped : arg)),
  ]
  const mayRead = stdin && !explicit && feature.kind !== "cmd"

  if (feature.form === "agent") {
    const said = [named.prompt ?? [], values].flat().map(asText).join(" ")
    const more = mayRead && inline === undefined ? yield* readStdin({ needed: said === "" }) : undefined
    const prompt = [said, more].filter(Boolean).join("\n\n")
    return prompt === "" ? named : { ...named, prompt }
  }

  // Stdin is left alone once the input is complete, so that a shell loop keeps its own lines.
  const open = unflagged.filter(({ name }) => !(name in named))
  // A program is shown further operands. A script or a workflow would silently go without them.
  if (feature.parameters && feature.form !== "command" && feature.kind !== "cmd" && args.length > open.length)
    return yield* misuse(
      `${feature.name} has a place for ${plural(open.length, "operand")}, but got ${args.length}; quote text that has spaces`,
    )
  const needed = open.slice(values.length).some(({ required }) => required)
  const bare =
    values.length === 0 &&
    inline === undefined &&
    Object.keys(named).length === 0 &&
    (parameters ? open.length > 0 : !feature.tool)
  const more = mayRead && (needed || bare) ? yield* readStdin({ needed }) : undefined
  if (more !== undefined) values.push(more)
  if (
    Object.keys(named).length === 0 &&
    !(inline !== undefined && values.length === 0 && Predicate.isObject(parsed.success))
  )
    return values
  if (values.length > open.length)
    return yield* misuse(
      `${feature.name} has no place for ${values.length} operands beside its named arguments`,
    )
  return { ...named, ...Object.fromEntries(values.map((value, i) => [open[i]?.name, value])) }
})

/** A person may name any skill with `%name`. What is piped in may be anybody's text. */
export const skillsTypedIn = (typed: ReadonlyArray<string>): Pick<RunOptions, "promptSkills"> => {
  const promptSkills: Array<string> = []
  fill(typed.join(" "), { skill: (name) => void promptSkills.push(name) })
  return promptSkills.length > 0 ? { promptSkills } : {}
}
