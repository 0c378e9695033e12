/** Digests of what the user wrote or passed. They tell what has changed since a step ran. */
import { memoize } from "effect/Function"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import { keyOf } from "../core/kinds.ts"
import { isPlainObject } from "../core/plain.ts"
import type { Feature, LeafStep } from "../definition/feature.ts"
import type { Catalog } from "../discovery/catalog.ts"
import { filesDigest } from "../discovery/files-digest.ts"
import type { Secrets } from "../discovery/secrets.ts"
import { resolveSettings } from "../execution/agent/settings.ts"
import type { Call } from "../execution/call.ts"
import { HandedOn } from "../execution/edge/arguments.ts"
import type { CodeCall, Work } from "../execution/journal.ts"
import type { Options } from "../execution/options.ts"
import { type ModelRequest, withoutWindow } from "../model/model.ts"
import { digest } from "../platform/digest.ts"
import { pack, type Packing } from "./codec.ts"
import { lostBehind } from "./lost.ts"

const digestOf = (value: unknown, keys: Packing["keys"] = []): string =>
  digest(JSON.stringify(pack(value, { keys, sorted: true })))

/** Its files, and what the config says of it. */
export const fingerprint = (feature: Feature, catalog: Catalog): string => {
  const files = filesDigest(feature, catalog)
  if (feature.form !== "agent") return files
  const { backend, model, params } = resolveSettings(feature, catalog.config, {})
  return digestOf([files, backend, model, params])
}

/** The cases and catches that a step is within, which tell it from the same step in another branch. */
const branchOf = ({ at }: LeafStep): Array<unknown> =>
  at.filter((key, i) => key === "default" || key === "catch" || at[i - 1] === "cases")

export const stepDigest: (step: LeafStep) => string = memoize((step: LeafStep) =>
  digestOf([
    ...(step._tag === "Ask" ? [step.prompt, step.default] : [step.with, step.each]),
    ...branchOf(step),
  ]),
)

const longFrom = 1024
const longTextsKept = 32
/** These say how a run is shown, and not what it does. */
const showing = ["debug", "verbose"]

/** For one session. A large value that many steps share is read once. */
export class InputDigests {
  readonly #secrets: Secrets
  readonly #ofObjects = new WeakMap<object, string>()
  readonly #ofTexts = new Map<string, string>()

  constructor(secrets: Secrets) {
    this.#secrets = secrets
  }

  of(value: unknown): string {
    if (!Predicate.isString(value) || value.length < longFrom) return digestOf(value, this.#secrets.keys())
    const known = this.#ofTexts.get(value) ?? digestOf(value, this.#secrets.keys())
    if (this.#ofTexts.size >= longTextsKept) this.#ofTexts.clear()
    this.#ofTexts.set(value, known)
    return known
  }

  /** Each member that is large gives way to its digest. An object is taken to be unchanged only if `shared`. */
  #outline(value: unknown, shared: boolean): unknown {
    const brief = (member: unknown): unknown => {
      if (Predicate.isString(member) && member.length >= longFrom) return [this.of(member)]
      if (!Predicate.isObjectKeyword(member)) return member
      const known = (shared && this.#ofObjects.get(member)) || this.of(member)
      if (shared) this.#ofObjects.set(member, known)
      return [known]
    }
    if (Array.isArray(value)) return value.map(brief)
    return !lostBehind(Object(value)) && isPlainObject(value)
      ? Record.map(Record.filter(value, Predicate.isNotUndefined), brief)
      : brief(value)
  }

  /** What makes a call in code the same call. The model and its settings do not: a deploy may change those. */
  ofCall({ feature, input, options: { variables = {}, history, params, thread } }: CodeCall): string {
    const given = [input ?? [], variables, { history, images: params?.images, thread }]
    return this.of([keyOf(feature), ...given.map((each) => this.#outline(each, false))])
  }

  /** What tells a redo whether this work would now be given something else. */
  ofInput(work: Work, { options, thread }: Call, reads?: ReadonlyArray<string>): string | undefined {
    switch (work._tag) {
      case "Feature":
        return this.ofWork(
          work.feature,
          work.input,
          thread === undefined ? options : { ...options, thread },
          reads,
        )
      case "Turn":
        return this.ofTurn(work.request)
      case "Tool":
        return this.of([work.call.name, work.call.arguments, work.server])
      case "Question":
        return this.of([work.question.prompt, work.question.default, work.question.schema])
      case "Note":
        return undefined
    }
  }

  ofTurn(request: ModelRequest): string {
    const { turns, tools, system, withheld: _, ...settings } = withoutWindow(request)
    return this.of([this.#outline([system, ...turns], true), this.#outline(tools, true), settings])
  }

  /** All that a feature's result may rest on. `reads` narrows that to the variables that a script looked at. */
  ofWork({ form }: Feature, input: unknown, options: Options, reads?: ReadonlyArray<string>): string {
    const { variables, params, model, backend, history, ...others } = options
    const given =
      input instanceof HandedOn
        ? [input.args.named, input.args.values, [input.args.carried?.prompt]]
        : [input]
    const seen = reads ? Record.map(variables, (value, name) => reads.includes(name) && value) : variables
    const told =
      form === "command" || form === "python"
        ? []
        : [seen, Record.filter(others, (_, key) => !showing.includes(key))]
    const forModels = reads || told.length === 0 ? [] : [params, { model, backend, history }]
    return this.of([...given, ...told, ...forModels].map((each) => this.#outline(each, true)))
  }
}
