/**
 * One view of a feature's input, whether it came by position, by name or from an earlier workflow step, so
 * that a script that destructures an array and a script that reads `args.path` both work.
 */
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import { suggestOrList } from "../core/suggest.ts"
import { asText } from "../core/text.ts"
import type { Feature } from "../definition/feature.ts"
import type { Parameter } from "../schema/json-schema.ts"
import { anything, conform } from "../schema/validate.ts"
import { substanceOf } from "./agent/result.ts"

export type Named = Readonly<Record<string, unknown>>

export class Arguments {
  /** `context` is the input of a later bare step. */
  readonly shape: "list" | "named" | "context"
  readonly named: Named
  /** What iterating yields, and what a process gets as argv. */
  readonly values: ReadonlyArray<unknown>
  /** In a context: the newest output that could be a prompt, and the workflow's own named input. */
  readonly carried: { readonly prompt: unknown; readonly inputs: Named } | undefined

  constructor(
    shape: Arguments["shape"],
    named: Named,
    values: ReadonlyArray<unknown>,
    carried?: Arguments["carried"],
  ) {
    this.shape = shape
    this.named = named
    this.values = values
    this.carried = carried
  }

  /** As plain data. */
  get plain(): unknown {
    return this.shape === "list" ? this.values : this.named
  }
}

/** An array, an object of named arguments, a single value, or the `Arguments` that a workflow hands on. */
export type Input = unknown

/**
 * `exact` is for typed callers. `mend` also accepts slips such as `"3"` for 3. `open` also lets undeclared
 * names through, as Agent Smith's scripts and bare steps expect.
 */
export type Checking = "exact" | "mend" | "open"

export const toArguments = (input: Input): Arguments => {
  if (input instanceof Arguments) return input
  if (Array.isArray(input))
    return new Arguments("list", Object.fromEntries(Object.entries(input).slice(input.length)), input)
  if (Predicate.isObject(input)) return new Arguments("named", input, Object.values(input))
  return new Arguments("list", {}, Predicate.isNullish(input) ? [] : [input])
}

export const own = (record: Named, name: string): unknown =>
  Object.hasOwn(record, name) ? record[name] : undefined

const fits = ({ schema }: Parameter, value: unknown): boolean =>
  value !== undefined && Result.isSuccess(conform(schema, value, { coerce: true }))

/** Whether the previous output can be a process's whole command line. */
const fitsInOrder = (parameters: ReadonlyArray<Parameter>, values: ReadonlyArray<unknown>): boolean =>
  values.length > 0 &&
  !spreadsByName(parameters, values) &&
  parameters.every((parameter, i) => (i < values.length ? fits(parameter, values[i]) : !parameter.required))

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
    found.set(parameter, fits(parameter, previous) ? previous : own(inputs, parameter.name))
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
  if (shape === "context") return fromContext(parameters, args)
  const byName = parameters.map(({ name }) => own(named, name))
  if (shape === "list") return byName.map((value, i) => value ?? values[i])
  // A workflow and its first step may give different names to the same arguments.
  return handedOn && byName.every(Predicate.isUndefined) ? parameters.map((_, i) => values[i]) : byName
}

const undeclared = (
  parameters: ReadonlyArray<Parameter>,
  { shape, named }: Arguments,
  checking: Checking,
): Array<string> => {
  if (checking === "open" || shape !== "named") return []
  const names = parameters.map(({ name }) => name)
  return Object.keys(named)
    .filter((name) => !names.includes(name) && named[name] !== undefined)
    .map((name) => `there is no argument "${name}" (${suggestOrList(name, names)})`)
}

/** A script also sees the rest of a context. A process gets only `values`, so those must be the checked ones. */
export const bindDeclared = (
  parameters: ReadonlyArray<Parameter>,
  input: Input,
  checking: Checking,
  forProcess = false,
): Result.Result<Arguments, string> => {
  const args = toArguments(input)
  const problems = undeclared(parameters, args, checking)
  const named = { ...args.named }
  const coerce = checking !== "exact"
  const inOrder = forProcess && args.shape === "context" && fitsInOrder(parameters, args.values)
  const given = inOrder ? args.values : givenValues(parameters, args, input instanceof Arguments)
  const values = parameters.map(({ name, required, schema }, i) => {
    const fallback = schema.default && structuredClone(schema.default)
    let value = given[i] === undefined ? fallback : given[i]
    if (value !== undefined) {
      const checked = conform(schema, value, { coerce, name })
      // Models write null for an argument that they mean to leave out.
      if (Result.isSuccess(checked)) value = checked.success
      else if (value === null && coerce) value = fallback
      else problems.push(checked.failure)
    }
    if (value === undefined && required) problems.push(`"${name}" is missing`)
    if (value === undefined) delete named[name]
    else named[name] = value
    return value
  })
  if (problems.length > 0) return Result.fail(problems.join("; "))
  if (args.shape === "context" && !forProcess && !spreadsByName(parameters, args.values)) {
    return Result.succeed(new Arguments("context", named, args.values, args.carried))
  }
  if (args.shape === "list" || inOrder)
    for (const extra of args.values.slice(parameters.length)) values.push(extra)
  while (values.length > 0 && values.at(-1) === undefined) values.pop()
  return Result.succeed(new Arguments(args.shape, named, values, args.carried))
}

const asPrompt = (output: unknown): string | undefined => {
  if (Array.isArray(output)) return output.map((item) => asText(substanceOf(item))).join("\n")
  return Predicate.isNullish(output) ? undefined : asText(output)
}

/** An agent's input is its prompt and variables. It looks for missing variables itself, further afield. */
const bindAgent = (
  parameters: ReadonlyArray<Parameter>,
  input: Input,
  checking: Checking,
): Result.Result<Arguments, string> => {
  const args = toArguments(input)
  const { shape, named, values, carried } = args
  const positional = shape === "list" && values.length > 0 ? values.map(asText).join(" ") : undefined
  const sole = input instanceof Arguments && shape === "named" ? values.find(Predicate.isString) : undefined
  const prompt =
    shape === "context" ? asPrompt(carried?.prompt) : (own(named, "prompt") ?? positional ?? sole)
  const given: Named = {
    ...(checking === "open"
      ? Object.fromEntries(parameters.map(({ name }) => [name, own(named, name)]))
      : named),
    prompt,
  }
  const relaxed = parameters.map(({ name, required, schema }): Parameter => {
    // What is inherited may be any value, which the template writes as text.
    const anyValue = checking === "open" && schema.type === "string" && !schema.enum && name !== "prompt"
    const unchecked = anyValue || given[name] === undefined
    return { name, required: required && name === "prompt", schema: unchecked ? anything : schema }
  })
  return Result.map(bindDeclared(relaxed, given, checking), (bound) =>
    checking === "open" && shape === "named"
      ? new Arguments("named", { ...named, ...bound.named }, bound.values)
      : bound,
  )
}

/** Validates an input against a feature's parameters. */
export const bindArguments = (
  feature: Feature,
  parameters: ReadonlyArray<Parameter> | undefined,
  input: Input,
  checking: Checking,
): Result.Result<Arguments, string> => {
  if (parameters === undefined) return Result.succeed(toArguments(input))
  if (feature.form === "agent") return bindAgent(parameters, input, checking)
  return bindDeclared(parameters, input, checking, feature.form === "command" || feature.form === "python")
}

/** A script's `args`: an array that also carries the names, or an object that can also be iterated. */
export const scriptArguments = ({ shape, named, values }: Arguments): unknown => {
  if (shape !== "list") {
    return Object.defineProperty({ ...named }, Symbol.iterator, { value: () => values[Symbol.iterator]() })
  }
  const list = [...values]
  for (const [name, value] of Object.entries(named)) {
    if (name !== "length") Object.defineProperty(list, name, { value, writable: true, configurable: true })
  }
  return list
}

/** An omitted inner value is `""`, so that later ones keep their places. */
export const argvOf = ({ values }: Arguments): Array<string> => values.map(asText)
