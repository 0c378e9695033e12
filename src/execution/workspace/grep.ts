/** `Grep`: a regular expression over the text of files. */
import * as Result from "effect/Result"
import { basename, isAbsolute, join, relative, sep } from "node:path"
import { setImmediate } from "node:timers/promises"
import { messageOf } from "../../core/text.ts"
import { isInside, statOf } from "../../platform/files.ts"
import { bytesOf, clipLine, fitting, isBinary, linesOf, shownText, withNotes } from "./text.ts"
import { globMatcher, matching, splitPattern, Walk } from "./walk.ts"
import type { Workspace } from "./workspace.ts"

export type GrepInput = {
  readonly pattern: string
  readonly path?: string
  readonly glob?: string
  readonly type?: string
  readonly output_mode?: "files_with_matches" | "content" | "count"
  readonly "-i"?: boolean
  readonly "-n"?: boolean
  readonly "-A"?: number
  readonly "-B"?: number
  readonly "-C"?: number
  readonly context?: number
  readonly multiline?: boolean
  readonly head_limit?: number
  readonly offset?: number
}

interface Searched {
  readonly name: string
  readonly text: string
}

const longestLine = 500

/** Any other type is an extension. */
const extensions = new Map(
  Object.entries({
    js: "js,jsx,mjs,cjs,vue",
    ts: "ts,tsx,mts,cts",
    py: "py,pyi",
    rust: "rs",
    c: "c,h",
    cpp: "cpp,cc,cxx,hpp,hh,h",
    csharp: "cs",
    kotlin: "kt,kts",
    ruby: "rb",
    md: "md,mdx,markdown",
    yaml: "yaml,yml",
    html: "html,htm",
    sh: "sh,bash,zsh",
  }),
)
const typeAliases = new Map(
  Object.entries({ javascript: "js", typescript: "ts", python: "py", markdown: "md" }),
)

/** Models list globs with commas or spaces, though a name may hold those too. */
const globsIn = (glob: string): Array<string> => {
  const parts = glob.match(/(?:\{[^}]*\}|\[[^\]]*\]|\\.|[^\s,])+/g) ?? []
  const isList =
    parts.every((part) => /[*.]|^!|\/$/.test(part)) || (glob.includes("*") && !/[^\s,]\s/.test(glob))
  return isList ? parts : [glob]
}

/** As in ripgrep, a glob with no slash is for a file's name. */
const globFilter = (glob: string, start: string, workspace: Workspace): ((way: string) => boolean) => {
  if (isAbsolute(glob)) {
    const [folder, rest] = splitPattern(glob)
    const [base, matches] = [workspace.readable(folder), globMatcher(rest)]
    return (way) =>
      isInside(base, join(start, way)) && matches(relative(base, join(start, way)).replaceAll(sep, "/"))
  }
  const [matches, above] = [globMatcher(glob), workspace.nameOf(start)]
  return (way) => (glob.includes("/") ? matches(way) || matches(`${above}/${way}`) : matches(basename(way)))
}

/** The file's way, and that of each folder above it. */
const waysTo = (way: string): Array<string> =>
  way.split("/").map((_, i, parts) => parts.slice(0, i + 1).join("/"))

/** A glob that starts with `!` leaves files and folders out. One that ends with `/` is for all within a folder. */
const fileFilter = (
  { glob = "", type }: GrepInput,
  start: string,
  workspace: Workspace,
): ((way: string) => boolean) => {
  const endings = type && (extensions.get(typeAliases.get(type) ?? type) ?? type).split(",")
  const filters = (excluding: boolean) =>
    globsIn(glob)
      .filter((each) => each.startsWith("!") === excluding)
      .map((each) =>
        each
          .replace(/^!/, "")
          .replace(/^[^/]+\/$/, "**/$&")
          .replace(/\/$/, "/**"),
      )
      .map((each) => globFilter(each, start, workspace))
  const [wanted, unwanted] = [filters(false), filters(true)]
  return (way) =>
    (!endings || endings.some((ending) => way.endsWith(`.${ending}`))) &&
    (wanted.length === 0 || wanted.some((matches) => matches(way))) &&
    !unwanted.some((matches) => waysTo(way).some(matches))
}

/** The start and the end of the text, which is one line unless the search is `multiline`. */
const anchors: Readonly<Record<string, string>> = { A: "(?<![^])", z: "(?![^])", Z: "(?=\\n?(?![^]))" }

/** JavaScript takes an escape that it does not know for the bare letter. */
const withOurEscapes = (pattern: string): string =>
  pattern.replace(/\\(.)/gs, (escape, letter: string) => {
    if (/[EGHKQRXeh]/.test(letter))
      throw new Error(`the pattern has ${escape}, which JavaScript's regular expressions do not know`)
    return anchors[letter] ?? escape
  })

const compile = ({ pattern, multiline, "-i": anyCase }: GrepInput): RegExp => {
  const source = withOurEscapes(pattern.replace(/^\(\?i\)/, ""))
  const flags = `${anyCase || pattern.startsWith("(?i)") ? "i" : ""}${multiline ? "gm" : ""}s`
  // Without `u`, this would be taken for other characters, and silently match nothing.
  if (/\[:[a-z]+:\]/.test(source))
    throw new Error("the pattern has a POSIX class; write \\w, \\d, \\s or a range")
  // `u` gives \p{…}, but refuses the needless escapes and bare braces that models often write.
  return Result.try(() => new RegExp(source, `${flags}u`)).pipe(
    Result.orElse(() => Result.try(() => new RegExp(source, flags))),
    Result.getOrThrowWith((cause) => new Error(messageOf(cause))),
  )
}

/** The indexes of the lines that a match touches, in order. */
const matchedLines = (text: string, lines: ReadonlyArray<string>, expression: RegExp): Array<number> => {
  if (!expression.multiline) return lines.flatMap((line, i) => (expression.test(line) ? i : []))
  const touched = new Set<number>()
  let [line, end] = [0, lines[0]?.length ?? 0]
  const lineAt = (index: number): number => {
    while (index > end && line < lines.length - 1) end += 1 + (lines[++line]?.length ?? 0)
    return line
  }
  for (const { index, 0: match } of lines.length > 0 ? text.matchAll(expression) : []) {
    // No line begins after the last line's end.
    if (index === text.length && text.endsWith("\n")) break
    const [first, last] = [lineAt(index), lineAt(index + Math.max(match.length - 1, 0))]
    for (let i = first; i <= last; i++) touched.add(i)
  }
  return [...touched]
}

/** At most `most` lines of the result, for one file. */
const report = (
  { name, text }: Searched,
  expression: RegExp,
  input: GrepInput,
  most: number,
): Array<string> => {
  const {
    output_mode: mode = "files_with_matches",
    "-n": numbered = true,
    "-C": around = input.context ?? 0,
  } = input
  const { "-A": after = around, "-B": before = around } = input
  const lines = linesOf(text)
  const matched = matchedLines(text, lines, expression)
  if (matched.length === 0) return []
  if (mode !== "content") return [mode === "count" ? `${name}:${matched.length}` : name]
  const isMatch = new Set(matched)
  const shown: Array<string> = []
  let next = 0
  for (const at of matched) {
    if (shown.length >= most) break
    if (before + after > 0 && shown.length > 0 && at - before > next) shown.push("--")
    for (next = Math.max(next, at - before); next <= Math.min(at + after, lines.length - 1); next++) {
      const mark = isMatch.has(next) ? ":" : "-"
      shown.push(
        `${name}${mark}${numbered ? `${next + 1}${mark}` : ""}${clipLine(lines[next] ?? "", longestLine)}`,
      )
    }
  }
  return shown.slice(0, most)
}

/** Each match under a time limit costs a thread, so small files go together. */
const batchCharacters = 256 * 1024

const mostTooSlow = 3

export const grep = async (input: GrepInput, workspace: Workspace, signal: AbortSignal): Promise<string> => {
  const { path = ".", offset = 0, head_limit: limit = 250 } = input
  const expression = compile(input)
  const start = workspace.readable(path)
  const walk = new Walk(workspace, signal)
  let skipped = 0

  async function* batches(): AsyncGenerator<ReadonlyArray<Searched>> {
    if (!statOf(start)?.isDirectory()) {
      const bytes = bytesOf(start, workspace)
      if (isBinary(bytes)) throw new Error(`${path} is not text in UTF-8`)
      return yield [{ name: workspace.nameOf(start), text: shownText(bytes, workspace) }]
    }
    let batch: Array<Searched> = []
    let size = 0
    for await (const found of walk.files(start, fileFilter(input, start, workspace))) {
      const bytes = Result.getOrUndefined(Result.try(() => bytesOf(found.path, workspace)))
      if (bytes === undefined) skipped++
      else if (!isBinary(bytes)) batch.push({ name: found.name, text: shownText(bytes, workspace) })
      if ((size += bytes?.length ?? 0) < batchCharacters) continue
      yield batch
      batch = []
      size = 0
    }
    yield batch
  }

  // No line is shorter than two characters, with its end.
  const end = offset + (limit || Math.ceil(workspace.config.limits.workspaceOutput / 2))
  let lines: ReadonlyArray<string> = []
  const tooSlow: Array<string> = []
  // A fair pattern such as .*x takes too long on one minified file, which must not spoil the search.
  const search = async (batch: ReadonlyArray<Searched>): Promise<void> => {
    if (tooSlow.length >= mostTooSlow) return
    const found = Result.try(() =>
      matching(() => batch.flatMap((file) => report(file, expression, input, end + 1))),
    )
    await setImmediate(undefined, { signal })
    if (Result.isSuccess(found)) lines = lines.concat(found.success)
    else if (batch.length === 1) tooSlow.push(...batch.map(({ name }) => name))
    else for (const file of batch) await search([file])
  }
  for await (const batch of batches()) {
    await search(batch)
    if (lines.length > end || tooSlow.length >= mostTooSlow) break
  }
  const shown = fitting(lines.slice(offset, end), workspace)
  const reached = offset + shown.length
  return withNotes(
    shown,
    shown.length === 0 && (lines.length === 0 ? "No matches" : `The result ends at line ${lines.length}`),
    reached < lines.length &&
      `Cut after ${reached} lines; narrow the search, or go on with offset ${reached}`,
    tooSlow.length > 0 &&
      `Not searched, since the pattern is too slow there: ${tooSlow.join(", ")}; simplify it`,
    tooSlow.length >= mostTooSlow && "The search was given up",
    skipped > 0 && `Files too large or unreadable, and not searched: ${skipped}`,
    ...walk.notes(),
  )
}
