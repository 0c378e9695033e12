/** "Did you mean…": the known name that is fewest slips of the hand away. */

/** Insertions, deletions, substitutions and swaps of neighbours; anything above `most` is `Infinity`. */
const distance = (a: string, b: string, most: number): number => {
  let same = 0
  while (same < a.length && a[same] === b[same]) same++
  const [x, y] = [a.slice(same), b.slice(same)]
  if (x === y) return 0
  if (most === 0 || Math.abs(x.length - y.length) > most) return Infinity
  const after = (fromX: number, fromY: number): number => distance(x.slice(fromX), y.slice(fromY), most - 1)
  const swapped = x[0] === y[1] && x[1] === y[0]
  return (
    1 +
    Math.min(
      after(1, 1),
      x ? after(1, 0) : Infinity,
      y ? after(0, 1) : Infinity,
      swapped ? after(2, 2) : Infinity,
    )
  )
}

export const nearest = (name: string, known: Iterable<string>): string | undefined => {
  const wanted = name.toLowerCase()
  let most = name.length < 5 ? 1 : 2
  let best: string | undefined
  for (const candidate of known) {
    const slips = distance(wanted, candidate.toLowerCase(), most)
    if (slips === 0) return candidate
    if (slips <= most) [best, most] = [candidate, slips - 1]
  }
  return best
}

export const didYouMean = (name: string, known: Iterable<string>): string | undefined => {
  const best = nearest(name, known)
  return best === undefined ? undefined : `did you mean "${best}"?`
}

/** A near name if there is one, else all of them. For short lists. */
export const suggestOrList = (name: string, known: ReadonlyArray<string>): string =>
  didYouMean(name, known) ?? (known.length === 0 ? "there are none" : `known: ${known.join(", ")}`)
