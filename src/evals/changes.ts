/** Why a request is not in the recording. */
import * as Predicate from "effect/Predicate"
import { relative, sep } from "node:path"
import { isDeepStrictEqual } from "node:util"
import { callSteps, type Feature } from "../definition/feature.ts"
import type { Catalog } from "../discovery/catalog.ts"
import type { LoadedEval } from "../discovery/evals/load.ts"
import { partsOf } from "../discovery/files-digest.ts"
import { moduleNamed } from "../discovery/sources.ts"
import { masked } from "./portable.ts"
import type { Exchange, Recording } from "./recording.ts"
import type { Deck } from "./tape.ts"

const wayTo = (path: string, { config }: Catalog): string =>
  relative(config.directory, path).replaceAll(sep, "/")

const digestOf = (path: string, { sources }: Catalog): string => sources.digest([path]).slice(0, 10)

/** The subject, the judges, and all that they call. */
export const featuresOf = ({ subject, expect, cases }: LoadedEval, catalog: Catalog): Array<Feature> => {
  const judges = [expect, ...cases.map((each) => each.expect)].flatMap(
    (each) => each?.judges.flatMap(({ target }) => catalog.usable(target) ?? []) ?? [],
  )
  return [
    ...new Set([...new Set([subject, ...judges])].flatMap((feature) => [...catalog.reachableFrom(feature)])),
  ]
}

/** The modules of the config's layer that may wrap the `Model`, and those that they import. */
const modelWrappers = ({ config: { layer, file }, sources }: Catalog): Array<string> => {
  const path = layer && moduleNamed(layer.module, file, sources)
  const wraps = (module: string): boolean =>
    /\bModel(\.(wrap|of|layer)\b|\s*[,)]|\s+as\b)/.test(sources.textOrNothing(module))
  return [
    ...new Set(
      (path ? sources.modules(path) : []).filter(wraps).flatMap((module) => sources.modules(module)),
    ),
  ]
}

/** Not its address, which differs from one machine to the next. */
export const shapingIn = (catalog: Catalog): Deck["shapingOf"] => {
  const layer =
    modelWrappers(catalog)
      .map((path) => digestOf(path, catalog))
      .join() || undefined
  return (backend) => {
    const { type, provider, options, thinkOpen, textToolCalls, replayThinking } =
      catalog.config.backends.get(backend) ?? {}
    return { layer, type, provider, options: masked(options), thinkOpen, textToolCalls, replayThinking }
  }
}

export const fileDigests = (loaded: LoadedEval, catalog: Catalog): Recording["files"] => {
  const features = featuresOf(loaded, catalog)
  const skills = features.some((each) => each.form === "agent" && each.skills === "auto")
    ? catalog.features("skill")
    : []
  const paths = [...features, ...skills]
    .filter(({ builtin }) => !builtin)
    .flatMap((each) => [each.path, ...partsOf(each, catalog)])
    .concat(modelWrappers(catalog))
  return Object.fromEntries(
    paths
      .map((path) => [wayTo(path, catalog), digestOf(path, catalog)] as const)
      .sort(([a], [b]) => (a < b ? -1 : 1)),
  )
}

const changedKeys = (before: unknown, now: unknown): Array<string> =>
  Predicate.isObject(before) && Predicate.isObject(now)
    ? Object.keys({ ...before, ...now }).filter((key) => !isDeepStrictEqual(before[key], now[key]))
    : []

/** A time-out is no part of a request, so nothing else would tell that one has become too short. */
export const mayTimeOutAnew = (
  loaded: LoadedEval,
  recording: Recording | undefined,
  catalog: Catalog,
): boolean =>
  featuresOf(loaded, catalog)
    .filter((feature) => callSteps(feature).some(({ timeout }) => timeout !== undefined))
    .some(({ path }) => recording?.files[wayTo(path, catalog)] !== digestOf(path, catalog))

export const explainer = (
  loaded: LoadedEval,
  recording: Recording | undefined,
  shared: Deck["shared"],
  catalog: Catalog,
): Deck["explain"] => {
  const why = (asked: Exchange, recorded: ReadonlyArray<Exchange>): string => {
    const [own, config] = [wayTo(loaded.path, catalog), wayTo(catalog.config.file, catalog)]
    const files = (changed ??= changedKeys(recording?.files, fileDigests(loaded, catalog)))
    const sameRequest = recorded.find(({ key }) => key === asked.key)
    if (sameRequest && sameRequest.model !== asked.model)
      return `the model is ${asked.model ?? "unnamed"} and was ${sameRequest.model ?? "unnamed"}; see ${[...files, config].join(", ")}, --model and the environment`
    if (files.length > 0) return `${files.join(", ")} ${files.length === 1 ? "has" : "have"} changed`
    if (recorded.length === 0) return `${own} has a case, an input or a trial that is new`
    const label = asked.shared?.replace(/\S+$/, "")
    const earlier = recorded.filter((each) => label && each.shared?.startsWith(label))
    const settings = earlier.some((each) => each.shared === asked.shared)
      ? []
      : changedKeys(shared.get(earlier[0]?.shared ?? ""), shared.get(asked.shared ?? ""))
    return settings.length > 0
      ? `its ${settings.join(" and ")} changed, as by ${config}, --backend or an upgrade`
      : `what is sent has changed, as by a double in ${own}, an action's result or a test's own prompt: ${JSON.stringify(asked.sent)?.slice(0, 200)}`
  }
  let changed: Array<string> | undefined
  return (asked, recorded) =>
    `The recording has no answer to a request: ${why(asked, recorded)}. Run \`featuresmith eval ${loaded.name} --record\``
}
