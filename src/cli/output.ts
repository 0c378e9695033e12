/** Results go to stdout, and all else to stderr. */
import * as Effect from "effect/Effect"
import { relative } from "node:path"
import { stripVTControlCharacters, styleText } from "node:util"
import type { Usage } from "../core/result.ts"
import { inert, showJson, showValue } from "../core/text.ts"
import { isInside } from "../platform/files.ts"

/** Taken before `divertStdout` can replace it. */
export const writeResult: (text: string, done?: () => void) => unknown = process.stdout.write.bind(
  process.stdout,
)

export const print = (text: string): Effect.Effect<void> => Effect.sync(() => void writeResult(`${text}\n`))
export const printJson = (value: unknown): Effect.Effect<void> => print(showJson(value, 2))
export const note = (text: string): Effect.Effect<void> =>
  Effect.sync(() => void process.stderr.write(`${text}\n`))

/** Sends whatever a script prints to stderr, where it cannot be taken for the result. */
export const divertStdout = (): void => {
  process.stdout.write = process.stderr.write.bind(process.stderr)
}

export type Paint = (style: Parameters<typeof styleText>[0], text: string) => string

// styleText leaves the text plain for a pipe, and under NO_COLOR.
export const paintOut: Paint = (style, text) => styleText(style, text, { stream: process.stdout })
export const paint: Paint = (style, text) => styleText(style, text, { stream: process.stderr })

export { inert }

export const shortPath = (path: string): string =>
  isInside(process.cwd(), path) ? relative(process.cwd(), path) || "." : path

export const plural = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? "" : "s"}`

export const showDuration = (millis: number): string => {
  if (millis < 1000) return `${Math.round(millis)} ms`
  return millis < 60_000
    ? `${(millis / 1000).toFixed(1)} s`
    : `${Math.floor(millis / 60_000)} min ${Math.floor((millis % 60_000) / 1000)} s`
}

/** Only all is 100%, and only none is 0%. */
export const percent = (share: number): string =>
  `${share > 0 && share < 1 ? Math.min(Math.max(Math.round(share * 100), 1), 99) : Math.round(share * 100)}%`

export const showCost = (dollars: number): string => `$${Number(dollars.toPrecision(3))}`

export const showUsage = ({ inputTokens, outputTokens, cachedTokens, cost }: Usage): string =>
  `${inputTokens} + ${outputTokens} tokens${cachedTokens ? `, ${cachedTokens} cached` : ""}${cost === undefined ? "" : `, ${showCost(cost)}`}`

/** Text as it is, and anything else as JSON: on one line if that is short. */
export const showReadably = (value: unknown): string => {
  const line = showValue(value)
  return line === value || line.length <= 100 ? line : showJson(value, 2)
}

/** One line, cut to fit. */
export const clip = (text: string, width: number): string => {
  const line = inert(text.replace(/\s+/g, " ").trim())
  return line.length > width ? `${line.slice(0, Math.max(width - 1, 0))}…` : line
}

/** Aligned columns. On a terminal the last one, which must be plain text, is cut at the edge. */
export const table = (rows: ReadonlyArray<ReadonlyArray<string>>): string => {
  const widthOf = (cell = ""): number => stripVTControlCharacters(cell).length
  const widths = (rows[0] ?? [])
    .slice(0, -1)
    .map((_, column) => rows.reduce((widest, row) => Math.max(widest, widthOf(row[column])), 0))
  const room = process.stdout.isTTY
    ? process.stdout.columns - widths.reduce((sum, width) => sum + width + 2, 0)
    : Infinity
  const line = (row: ReadonlyArray<string>): string =>
    [
      ...widths.map((width, column) => row[column] + " ".repeat(width - widthOf(row[column]))),
      clip(row.at(-1) ?? "", Math.max(room, 12)),
    ]
      .join("  ")
      .trimEnd()
  return rows.map(line).join("\n")
}
