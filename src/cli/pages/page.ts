/** What the pages share: one file with no script, whose policy lets nothing load or run. */
import * as Effect from "effect/Effect"
import { createHash } from "node:crypto"
import type { Usage } from "../../core/result.ts"
import { messageOf } from "../../core/text.ts"
import { writeAtomically } from "../../platform/files.ts"
import { note, showCost } from "../output.ts"
import { failure, type Stop } from "../root.ts"
import { Html, html } from "./html.ts"

const sharedStyle = `
:root {
  color-scheme: light dark;
  --page: light-dark(#f6f7f9, #0f1217); --card: light-dark(#fff, #171b22); --well: light-dark(#f3f5f8, #10141a);
  --line: light-dark(#dfe3e9, #2a313c); --ink: light-dark(#1a1f27, #e4e8ee); --dim: light-dark(#5d6776, #97a2b2);
  --good: light-dark(#14773f, #56d08a); --bad: light-dark(#c22b2b, #ff8585); --warn: light-dark(#94600a, #e9b44c);
  --blue: light-dark(#2a62d4, #79a8ff); --violet: light-dark(#7444d0, #b79bff); --teal: light-dark(#0b7880, #4fcbd3);
  --mono: ui-monospace, SFMono-Regular, Menlo, Consolas, "Liberation Mono", monospace;
}
* { box-sizing: border-box }
body { margin: 0 auto; padding: 28px clamp(10px, 3vw, 32px) 64px; max-width: 1240px; background: var(--page); color: var(--ink);
  font: 14px/1.45 system-ui, -apple-system, "Segoe UI", "Liberation Sans", sans-serif; font-variant-numeric: tabular-nums; overflow-wrap: anywhere }
h1 { margin: 2px 0 0; font-size: 24px; letter-spacing: -.01em }
h1 .badge { vertical-align: 4px; margin-left: 6px }
p { margin: 0 }
a { color: var(--blue) }
summary { cursor: pointer; list-style: none }
summary::-webkit-details-marker { display: none }
summary:hover { background: var(--well) }
:focus-visible { outline: 2px solid var(--blue); outline-offset: -2px }
.dim { color: var(--dim) }
.good { --tone: var(--good) } .bad { --tone: var(--bad) } .warn { --tone: var(--warn) } .plain { --tone: var(--dim) }
.badge { padding: 2px 8px; border-radius: 99px; font-size: 12px; font-weight: 600; letter-spacing: 0; white-space: nowrap;
  color: var(--tone); background: color-mix(in srgb, var(--tone) 13%, transparent) }
.card { margin-top: 16px; background: var(--card); border: 1px solid var(--line); border-radius: 10px }
.passage { min-width: 0; padding-left: 10px; border-left: 3px solid var(--tone) }
.passage > b { display: block; margin-bottom: 3px; font-size: 12px; color: var(--tone) }
.text { max-height: 26em; overflow: auto; white-space: pre-wrap; font: 12.5px/1.5 var(--mono); unicode-bidi: plaintext }
.text:empty::after { content: "(empty)"; color: var(--dim) }
`

export const badge = (text: string, tone: string): Html => html`<span class="badge ${tone}">${text}</span>`

/** A recorded text under its label. `tone` is a class. */
export const passage = (label: string, text: string, tone: string): Html =>
  html`<div class="passage ${tone}"><b>${label}</b><div class="text">${text}</div></div>`

export const showCount = (count: number): string => count.toLocaleString("en")

export const tokensOf = ({ inputTokens, outputTokens }: Usage): string =>
  `${showCount(inputTokens)} + ${showCount(outputTokens)}`

export const costOf = ({ cost }: Usage): string => (cost === undefined ? "–" : showCost(cost))

export const page = (title: string, ownStyle: string, body: Html): string => {
  const style = sharedStyle + ownStyle
  const digest = createHash("sha256").update(style).digest("base64")
  const policy = `default-src 'none'; style-src 'sha256-${digest}'; base-uri 'none'; form-action 'none'`
  return html`<!doctype html>
    <html lang="en">
      <head>
        <meta charset="utf-8" />
        <meta http-equiv="Content-Security-Policy" content="${policy}" />
        <meta name="viewport" content="width=device-width, initial-scale=1" />
        <title>${title}</title>
        ${new Html(`<style>${style}</style>`)}
      </head>
      <body>
        ${body}
      </body>
    </html>`.source
}

export const writePage = (path: string, source: string): Effect.Effect<void, Stop> =>
  Effect.try({
    try: () => writeAtomically(path, source),
    catch: (cause) => failure(`The page cannot be written: ${messageOf(cause)}`),
  }).pipe(Effect.andThen(note(`Wrote ${path}`)))
