/** Diagnostics for people: the place, the line with a marker, a stable code and what to do. */
import * as Effect from "effect/Effect"
import { sep } from "node:path"
import { type Diagnostic, isError } from "../core/finding.ts"
import { inert, note, type Paint, paint, plural, shortPath } from "./output.ts"

const excerptWidth = 72

const renderOne = (
  { severity, code, message, path, line, column, source, fix }: Diagnostic,
  colour: Paint,
): string => {
  const tone = severity === "error" ? "red" : "yellow"
  const gutter = " ".repeat(String(line).length)
  const frame = (text: string): string => colour("cyan", text)
  const lines = [
    `${colour(["bold", tone], `${severity}[${code}]`)}: ${inert(message.replaceAll(process.cwd() + sep, ""))}`,
    `${gutter}${frame("-->")} ${inert(shortPath(path))}:${line}:${column}`,
  ]
  if (source !== undefined) {
    const from = column > excerptWidth - 10 ? column - 20 : 0
    const excerpt = source.slice(from, from + excerptWidth).replaceAll("\t", " ")
    const marked = /^[^\s:,]+/.exec(excerpt.slice(column - 1 - from))?.[0].length ?? 1
    lines.push(
      `${frame(`${line} |`)} ${inert(excerpt)}`,
      `${gutter} ${frame("|")} ${" ".repeat(column - 1 - from)}${colour(tone, "^".repeat(marked))}`,
    )
  }
  if (fix !== undefined) lines.push(`${gutter} ${frame("=")} ${inert(fix)}`)
  return lines.join("\n")
}

export const renderDiagnostics = (diagnostics: ReadonlyArray<Diagnostic>, colour: Paint = paint): string =>
  diagnostics.map((diagnostic) => `${renderOne(diagnostic, colour)}\n`).join("\n")

export const reportDiagnostics = (diagnostics: ReadonlyArray<Diagnostic>): Effect.Effect<void> =>
  diagnostics.length > 0 ? note(renderDiagnostics(diagnostics)) : Effect.void

export const tally = (diagnostics: ReadonlyArray<Diagnostic>): string => {
  const errors = diagnostics.filter(isError).length
  return `${plural(errors, "error")}, ${plural(diagnostics.length - errors, "warning")}`
}
