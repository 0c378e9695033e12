/** Seeded randomness, so that a failing property fails again. */
export const seeded = (seed: number) => {
  let state = seed * 2654435761 + 1
  const next = () => {
    state = (state + 0x6d2b79f5) | 0
    let mixed = Math.imul(state ^ (state >>> 15), 1 | state)
    mixed ^= mixed + Math.imul(mixed ^ (mixed >>> 7), 61 | mixed)
    return ((mixed ^ (mixed >>> 14)) >>> 0) / 2 ** 32
  }
  const int = (below: number) => Math.floor(next() * below)
  const pick = <T>(items: ReadonlyArray<T>): T => items[int(items.length)]!
  const many = <T>(least: number, most: number, make: (i: number) => T) =>
    Array.from({ length: least + int(most - least + 1) }, (_, i) => make(i))
  const text = (pieces: ReadonlyArray<string>, most = 8) => many(1, most, () => pick(pieces)).join("")
  return { int, pick, many, text, chance: (probability: number) => next() < probability }
}

/** Pieces that have broken some parser, template or generator. */
export const awkward = [
  "a",
  "Z9",
  " ",
  "-",
  "_",
  ".",
  "'",
  '"',
  "`",
  "\\",
  "$",
  "$&",
  "${x}",
  "{",
  "}",
  "*/",
  "/*",
  "#",
  ":",
  "%",
  "é",
  "日本",
  "😀",
  "\u2028",
  "<",
  "@",
  "?",
]
