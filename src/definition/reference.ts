/** References in a workflow: `{step.field}`, `{input.name}`, `{item}`. `{{…}}` writes one as plain text. */

export interface Reference {
  readonly root: string
  readonly fields: ReadonlyArray<string>
  /** As written, braces included. */
  readonly source: string
}

const segment = String.raw`[\p{L}\p{N}_-]+`
const name = String.raw`[\p{L}_][\p{L}\p{N}_-]*`
const body = String.raw`${name}(?:\.${segment}|\[\d+\])*`
const marker = new RegExp(String.raw`\{(\{${body}\})\}|\{(${body})\}`, "gu")

export const stepId: RegExp = new RegExp(`^${name}$`, "u")

/** Splits text into its literal parts and references, in order. */
export const piecesOf = (text: string): Array<string | Reference> => {
  const parts: Array<string | Reference> = []
  let end = 0
  for (const { 0: source, 1: escaped, 2: path = "", index } of text.matchAll(marker)) {
    if (index > end) parts.push(text.slice(end, index))
    const [root = "", ...fields] = path.split(/[.[\]]+/).filter(Boolean)
    parts.push(escaped ?? { root, fields, source })
    end = index + source.length
  }
  if (end < text.length) parts.push(text.slice(end))
  return parts
}

/** The reference, when the parts are exactly one: such a string keeps the type of the value. */
export const soleReference = ([first, ...rest]: ReadonlyArray<string | Reference>): Reference | undefined =>
  rest.length === 0 && typeof first === "object" ? first : undefined
