/**
 * Problems in files. A `Finding` points into a file by key path or offset, which costs nothing to make;
 * `locate.ts` turns it into a `Diagnostic`, with a line and column, only when somebody is to read it.
 */
import * as Schema from "effect/Schema"

export const codes = [
  "unreadable-file",
  "file-too-large",
  "yaml-syntax",
  "yaml-limit",
  "missing-key",
  "invalid-value",
  "unknown-key",
  "odd-value",
  "unsupported-schema",
  "script-syntax",
  "missing-export",
  "bad-header",
  "skipped-file",
  "misspelt-folder",
  "missing-root",
  "duplicate-name",
  "shadowed",
  "shadows-module",
  "unsupported-import",
  "unresolved-import",
  "embedded-key",
  "not-embeddable",
  "unknown-feature",
  "unknown-tool",
  "unknown-skill",
  "undocumented-tool",
  "missing-include",
  "nested-include",
  "workflow-cycle",
  "too-deep",
  "broken-dependency",
  "duplicate-id",
  "unknown-input",
  "unknown-step",
  "later-step",
  "sibling-step",
  "unknown-field",
  "missing-argument",
  "unknown-argument",
  "type-mismatch",
  "not-a-list",
  "maybe-skipped",
  "missing-case",
  "impossible-case",
  "inner-step",
  "unknown-server",
  "unknown-model",
  "unenforceable",
  "empty-case",
  "unguarded-tool",
  "agent-front-matter",
  "skill-front-matter",
  "skill-standard",
] as const
export type Code = (typeof codes)[number]

export type Severity = Diagnostic["severity"]

/** The way to a value in a YAML document. */
export type KeyPath = ReadonlyArray<string | number>

export interface Finding {
  readonly severity: Severity
  readonly code: Code
  readonly message: string
  /** A key path into the file's YAML, or an offset into its text. */
  readonly at: KeyPath | number
  readonly fix?: string | undefined
}

export const Diagnostic = Schema.Struct({
  severity: Schema.Literals(["error", "warning"]),
  code: Schema.Literals(codes),
  message: Schema.String,
  fix: Schema.optional(Schema.String),
  path: Schema.String,
  line: Schema.Int,
  column: Schema.Int,
  /** The line itself. */
  source: Schema.optional(Schema.String),
})
export type Diagnostic = typeof Diagnostic.Type

type Make = (code: Code, at: Finding["at"], message: string, fix?: string) => Finding
export const error: Make = (code, at, message, fix) => ({ severity: "error", code, message, at, fix })
export const warning: Make = (code, at, message, fix) => ({ severity: "warning", code, message, at, fix })

export const isError = (finding: { readonly severity: Severity }): boolean => finding.severity === "error"

export const summarize = ({ path, line, column, message, fix }: Diagnostic): string =>
  `${path}:${line}:${column}: ${message}${fix === undefined ? "" : ` (${fix})`}`

/** `steps[1].with.path` */
export const showPath = (path: ReadonlyArray<PropertyKey>): string =>
  path
    .map((key, i) => (typeof key === "number" ? `[${key}]` : `${i === 0 ? "" : "."}${String(key)}`))
    .join("")
