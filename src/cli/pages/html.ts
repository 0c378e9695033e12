/** Markup in which every value is text, unless it was itself written with `html`. */
import { inert } from "../output.ts"

export class Html {
  readonly source: string

  constructor(source: string) {
    this.source = source
  }
}

type Piece = Html | string | number | false | undefined | ReadonlyArray<Piece>

const sourceOf = (piece: Piece): string => {
  if (piece instanceof Html) return piece.source
  if (piece === false || piece === undefined) return ""
  if (typeof piece === "object") return piece.map(sourceOf).join("")
  return inert(String(piece)).replace(/[&<>"']/g, (special) => `&#${special.charCodeAt(0)};`)
}

/** The template's own indentation is dropped, since it would be most of a long page. */
export const html = (template: TemplateStringsArray, ...pieces: ReadonlyArray<Piece>): Html =>
  new Html(template.map((fixed, i) => fixed.replace(/\n\s*/g, " ") + sourceOf(pieces[i])).join(""))
