/** Lines and columns. Values come from Effect's fast parser, which keeps no positions; `yaml` supplies them. */
import type { Diagnostic, Finding, KeyPath } from "../core/finding.ts"
import { yamlLibrary } from "../platform/libraries.ts"

/** Where and why YAML does not parse. `reason` is the value parser's, for syntax that only it refuses. */
export const syntaxFault = (yaml: string, reason: string): { offset: number; message: string } => {
  // `yaml` takes hundreds of bytes for each token, which a huge broken file must not be allowed to cost.
  const fault =
    yaml.length < 256 * 1024
      ? yamlLibrary().parseDocument(yaml, { prettyErrors: false }).errors[0]
      : undefined
  if (fault && fault.code !== "RESOURCE_EXHAUSTION") return { offset: fault.pos[0], message: fault.message }
  const line = Number(/ at line (\d+)$/.exec(reason)?.[1] ?? 1)
  const offset = yaml.split("\n", line - 1).reduce((sum, text) => sum + text.length + 1, 0)
  return { offset, message: reason.replace(/ at (line|flow offset) \d+$/, "") }
}

/** A key of `cases` that the value parser reads as another number, as it does 1.10 and 007. */
export const misreadCase = (yaml: string): { offset: number; written: string } | undefined => {
  const { isMap, isScalar, parseDocument, visit } = yamlLibrary()
  const keys: Array<unknown> = []
  visit(parseDocument(yaml), {
    Map: (_, step) => {
      const cases = step.has("switch") && step.get("cases")
      if (isMap(cases)) keys.push(...cases.items.map(({ key }) => key))
    },
  })
  const key = keys
    .filter(isScalar)
    .find(({ value, source }) => typeof value === "number" && String(value) !== source)
  return key && { offset: key.range?.[0] ?? 0, written: key.source ?? "" }
}

/** The offset of the key or item at `path`, or of its nearest ancestor that the file has. */
const offsetOf = (root: unknown, path: KeyPath): number => {
  const { isMap, isNode, isScalar, isSeq } = yamlLibrary()
  let node = root
  let offset = 0
  for (const key of path) {
    const pair = isMap(node)
      ? node.items.find((item) => isScalar(item.key) && item.key.source === key)
      : undefined
    const marker: unknown = isSeq(node) ? node.items[Number(key)] : pair?.key
    if (!isNode(marker)) break
    offset = marker.range?.[0] ?? offset
    node = pair ? pair.value : marker
  }
  return offset
}

export const locate = (
  path: string,
  text: string,
  region: { readonly yaml: string; readonly start: number },
  findings: ReadonlyArray<Finding>,
): Array<Diagnostic> => {
  const { LineCounter, parseDocument } = yamlLibrary()
  const lines = text.split("\n")
  const counter = new LineCounter()
  counter.addNewLine(0)
  for (const { index } of text.matchAll(/\n/g)) counter.addNewLine(index + 1)
  const needsTree = findings.some(({ at }) => typeof at !== "number")
  const root = needsTree ? parseDocument(region.yaml, { uniqueKeys: false }).contents : undefined
  return findings.map(({ severity, code, message, at, fix }) => {
    const { line, col } = counter.linePos(typeof at === "number" ? at : region.start + offsetOf(root, at))
    return { severity, code, message, path, line, column: col, source: lines[line - 1] || undefined, fix }
  })
}
