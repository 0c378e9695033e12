/** An eval with all its cases, and what is wrong in their files. */
import { identity } from "effect/Function"
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import { dirname, resolve } from "node:path"
import { type Diagnostic, error, type Finding, warning } from "../../core/finding.ts"
import { readValue } from "../../core/numerals.ts"
import { type Eval, type EvalCase, readCase, readEval } from "../../definition/eval.ts"
import type { Feature } from "../../definition/feature.ts"
import { parseYaml } from "../../definition/yaml.ts"
import type { Catalog } from "../catalog.ts"
import type { Scan } from "../found.ts"
import { type EvalCheck, evalCheck } from "./check.ts"
import { unusable } from "./expected.ts"

export type EvalSource = Scan["evals"][number]

export interface LoadedEval extends Omit<Eval, "cases" | "subject"> {
  readonly name: string
  readonly path: string
  readonly subject: Feature
  readonly cases: ReadonlyArray<EvalCase>
}

/** One for each name, from the earliest root. */
export const evalsIn = ({ scan }: Catalog): Array<EvalSource> =>
  Array.from(Map.groupBy(scan.evals, ({ name }) => name).values()).flatMap(([first]) => first ?? [])

// JSON.parse keeps the last of two equal keys, and the first may be an expectation.
const keysWritten = (json: string): number =>
  json.replace(/"[^"\\]*(?:\\.[^"\\]*)*"/g, "").split(":").length - 1

const keysIn = (value: unknown): number =>
  Predicate.isObjectKeyword(value)
    ? Object.values(value).reduce(
        (sum: number, member) => sum + keysIn(member) + Number(!Array.isArray(value)),
        0,
      )
    : 0

/** Each finding is put at the start of its line. */
const casesInLines = (
  text: string,
  definition: Eval,
  check: EvalCheck,
  findings: Array<Finding>,
): Array<EvalCase> =>
  Array.from(text.matchAll(/\S[^\n]*/g)).flatMap(({ 0: line, index }) => {
    const own: Array<Finding> = []
    const value = readValue(line)
    if (Result.isFailure(value))
      own.push(error("invalid-value", 0, `this line is not JSON: ${value.failure}`))
    else if (keysWritten(line) > keysIn(value.success))
      own.push(error("invalid-value", 0, "this line has a key twice in one object", "keep one"))
    const read = Result.isSuccess(value) ? readCase(value.success, [], definition, own) : undefined
    findings.push(
      ...[...own, ...(read ? check.ofCase(read) : [])].map((finding) => ({ ...finding, at: index })),
    )
    return read ?? []
  })

const rivalsOf = (source: EvalSource, catalog: Catalog): Array<Diagnostic> =>
  catalog.scan.evals
    .filter(({ name, path }) => name === source.name && path !== source.path)
    .flatMap(({ path, root }) =>
      catalog.locate(path, [
        root === source.root
          ? error("duplicate-name", 0, `${source.path} is an eval of the same name`, "rename one")
          : warning("shadowed", 0, `this eval is shadowed by ${source.path}`),
      ]),
    )

/** `declared` gives a feature with its schemas in code, for a caller that may load those. */
export const loadEval = (
  source: EvalSource,
  catalog: Catalog,
  declared: (feature: Feature) => Feature = identity,
): { readonly loaded: LoadedEval | undefined; readonly diagnostics: Array<Diagnostic> } => {
  const { name, path } = source
  const { sources, config } = catalog
  const findings: Array<Finding> = []
  const diagnostics = rivalsOf(source, catalog)
  const done = (loaded?: LoadedEval) => ({
    loaded,
    diagnostics: [...catalog.locate(path, findings), ...diagnostics],
  })

  const parsed = Result.flatMap(sources.text(path), (yaml) => parseYaml({ yaml, start: 0 }, config.limits))
  if (Result.isFailure(parsed)) findings.push(parsed.failure)
  const definition = Result.isSuccess(parsed) ? readEval(parsed.success, findings) : undefined
  const subject = definition && catalog.usable(definition.subject)
  if (definition && !subject) findings.push(unusable(definition.subject, catalog))
  if (!definition || !subject) return done()

  const check = evalCheck(definition, subject, catalog, declared)
  const cases = definition.cases.flatMap((entry) => {
    if ("input" in entry) {
      findings.push(...check.ofCase(entry))
      return entry
    }
    const file = resolve(dirname(path), entry.name)
    const text = sources.text(file)
    if (Result.isFailure(text) || text.success.trim() === "") {
      const { message = "it is empty", fix = "the path is relative to this file's folder" } =
        Result.isFailure(text) ? text.failure : {}
      findings.push(error("missing-include", entry.at, `${entry.name} gives no cases: ${message}`, fix))
      return []
    }
    const ofLines: Array<Finding> = []
    const read = casesInLines(text.success, definition, check, ofLines)
    for (const diagnostic of catalog.locate(file, ofLines)) diagnostics.push(diagnostic)
    return read
  })
  findings.push(...check.ofFile())
  return done({ ...definition, name, path, subject, cases })
}
