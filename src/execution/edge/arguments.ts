/**
 * Agent Smith's way with arguments: by position, by name or from an earlier step, whichever accepts. It serves the
 * Promise API, bare steps and the command line. A typed call does not come through here.
 */
import { identity } from "effect/Function"
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import { own } from "../../core/plain.ts"
import { substanceOf } from "../../core/result.ts"
import { asText, messageOf } from "../../core/text.ts"
import type { Feature } from "../../definition/feature.ts"
import type { Parameter } from "../../schema/json-schema.ts"
import { anything, conform, conformArguments } from "../../schema/validate.ts"
import type { Arguments } from "../call.ts"
import type { Checking } from "../execute.ts"

/** What a workflow hands to a bare step. */
export class HandedOn {
  readonly args: Arguments

  constructor(args: Arguments) {
    this.args = args
  }
}

/** `input` is an array, an object of named arguments, a single value, or what a workflow hands on. */
export const toArguments = (input: unknown): Arguments => {
  if (input instanceof HandedOn) return input.args
  if (Array.isArray(input))
    return {
      shape: "list",
      named: Object.fromEntries(Object.entries(input).slice(input.length)),
      values: input,
    }
  if (Predicate.isObject(input)) return { shape: "named", named: input, values: Object.values(input) }
  return { shape: "list", named: {}, values: Predicate.isNullish(input) ? [] : [input] }
}

const accepts = ({ schema }: Parameter, value: unknown): boolean =>
  value !== undefined && Result.isSuccess(conform(schema, value, { coerce: true }))

/** Whether the previous output can be a process's whole command line. */
const fitsInOrder = (parameters: ReadonlyArray<Parameter>, values: ReadonlyArray<unknown>): boolean =>
  values.length > 0 &&
  !spreadsByName(parameters, values) &&
  parameters.every((parameter, i) =>
    i < values.length ? accepts(parameter, values[i]) : !parameter.required,
  )

/** In a context, the previous output fills the names that nothing else does, and the workflow's input the rest. */
const fromContext = (
  parameters: ReadonlyArray<Parameter>,
  { named, values, carried }: Arguments,
): Array<unknown> => {
  const inputs = carried?.inputs ?? {}
  const found = new Map(parameters.map((parameter) => [parameter, own(named, parameter.name)]))
  const pressing = ({ name, required }: Parameter): number =>
    Number(required && own(inputs, name) === undefined)
  const open = parameters
    .filter((parameter) => found.get(parameter) === undefined)
    .sort((a, b) => pressing(b) - pressing(a))
  const spread = spreadsByName(parameters, values)
  for (const [i, parameter] of open.entries()) {
    const previous = spread ? undefined : values[i]
    found.set(parameter, accepts(parameter, previous) ? previous : own(inputs, parameter.name))
  }
  return [...found.values()]
}

/** Whether the previous output is one object that names some of the parameters. */
const spreadsByName = (
  parameters: ReadonlyArray<Parameter>,
  [previous, ...others]: ReadonlyArray<unknown>,
): boolean =>
  others.length === 0 &&
  Predicate.isObject(previous) &&
  parameters.some(({ name }) => Object.hasOwn(previous, name))

const givenValues = (
  parameters: ReadonlyArray<Parameter>,
  args: Arguments,
  handedOn: boolean,
): Array<unknown> => {
  const { shape, named, values } = args
  const byName = parameters.map(({ name }) => own(named, name))
  if (shape === "context") return byName.includes(undefined) ? fromContext(parameters, args) : byName
  if (shape === "list") return byName.map((value, i) => value ?? values[i])
  // A workflow and its first step may give different names to the same arguments.
  return handedOn && byName.every(Predicate.isUndefined) ? parameters.map((_, i) => values[i]) : byName
}

/** A script also sees the rest of a context. A process gets only `values`, so those must be the checked ones. */
const guessDeclared = (
  parameters: ReadonlyArray<Parameter>,
  input: unknown,
  checking: Checking,
  forProcess: boolean,
): Result.Result<Arguments, string> => {
  const args = toArguments(input)
  const { shape, carried } = args
  const inOrder = forProcess && shape === "context" && fitsInOrder(parameters, args.values)
  const found = inOrder ? args.values : givenValues(parameters, args, input instanceof HandedOn)
  const given = { ...args.named }
  for (const [i, { name }] of parameters.entries()) given[name] = found[i]
  const leniency = { coerce: checking !== "exact", open: checking === "open" || shape !== "named" }
  return Result.map(conformArguments(parameters, given, leniency), ({ named, values }) => {
    if (shape === "context" && !forProcess && !spreadsByName(parameters, args.values))
      return { shape, named, values: args.values, carried }
    const extra = shape === "list" || inOrder ? args.values.slice(parameters.length) : []
    const all = extra.length > 0 ? [...parameters.map((_, i) => values[i]), ...extra] : values
    return { shape, named, values: all.slice(0, all.findLastIndex(Predicate.isNotUndefined) + 1), carried }
  })
}

/** A variable that is just text may inherit any value, which the template writes as text. */
export const forInherited = (parameters: ReadonlyArray<Parameter>): ReadonlyArray<Parameter> =>
  parameters.map((parameter) => {
    const { name, schema } = parameter
    const isJustText =
      schema.type === "string" &&
      Object.keys(schema).every((key) => /^(type|description|title|default|examples)$/.test(key))
    return isJustText && name !== "prompt" ? { ...parameter, schema: anything } : parameter
  })

const asPrompt = (output: unknown): string | undefined => {
  if (Array.isArray(output)) return output.map((item) => asText(substanceOf(item))).join("\n")
  return Predicate.isNullish(output) ? undefined : asText(output)
}

const guessPrompt = (
  parameters: ReadonlyArray<Parameter>,
  input: unknown,
  checking: Checking,
): Result.Result<Arguments, string> => {
  const { shape, named, values, carried } = toArguments(input)
  const open = checking === "open"
  const positional = shape === "list" && values.length > 0 ? values.map(asText).join(" ") : undefined
  const sole = input instanceof HandedOn && shape === "named" ? values.find(Predicate.isString) : undefined
  const prompt =
    shape === "context" ? asPrompt(carried?.prompt) : (own(named, "prompt") ?? positional ?? sole)
  const given = open ? Object.fromEntries(parameters.map(({ name }) => [name, own(named, name)])) : named
  const relaxed = open ? forInherited(parameters) : parameters
  return Result.map(
    conformArguments(relaxed, { ...given, prompt }, { coerce: checking !== "exact", open }),
    (bound) => ({
      shape: "named",
      named: open && shape === "named" ? { ...named, ...bound.named } : bound.named,
      values: bound.values,
    }),
  )
}

export const guessArguments = (
  { form }: Feature,
  parameters: ReadonlyArray<Parameter> | undefined,
  input: unknown,
  checking: Checking,
): Result.Result<Arguments, string> => {
  if (parameters === undefined) return Result.succeed(toArguments(input))
  return form === "agent"
    ? Result.flatMap(
        Result.try({ try: () => guessPrompt(parameters, input, checking), catch: messageOf }),
        identity,
      )
    : guessDeclared(parameters, input, checking, form === "command" || form === "python")
}
