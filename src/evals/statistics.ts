/** Trials of one case are alike, so the case, and not the trial, is the unit of all of these. */

export interface Tally {
  readonly passed: number
  /** The trials that were judged. */
  readonly of: number
}

const mean = (values: ReadonlyArray<number>): number =>
  values.reduce((sum, value) => sum + value, 0) / (values.length || 1)

export const passRate = (cases: ReadonlyArray<Tally>): number =>
  mean(cases.map(({ passed, of }) => passed / of))

const z = 1.959963984540054

/** Wilson's score interval, at 95%. */
export const intervalOf = (rate: number, cases: number): readonly [low: number, high: number] => {
  if (cases === 0) return [0, 1]
  const weight = z ** 2 / cases
  const middle = (rate + weight / 2) / (1 + weight)
  const half = Math.sqrt(weight * rate * (1 - rate) + weight ** 2 / 4) / (1 + weight)
  return [Math.max(0, middle - half), Math.min(1, middle + half)]
}

/** The chance that `k` trials, drawn from a case's without putting any back, all pass. The rate to the k would flatter. */
export const passK = (cases: ReadonlyArray<Tally>, k: number): number =>
  mean(
    cases
      .filter(({ of }) => of >= k)
      .map(({ passed, of }) =>
        Array.from({ length: k }, (_, i) => Math.max(0, passed - i) / (of - i)).reduce((a, b) => a * b, 1),
      ),
  )

/**
 * The exact two-sided chance of so large a sum of whole `differences`, if each were as likely to have the other sign.
 * With one trial a case, that is McNemar's exact test.
 */
export const signFlipP = (differences: ReadonlyArray<number>): number => {
  const side = (sign: number): number => differences.reduce((sum, each) => sum + Math.max(0, sign * each), 0)
  // By sum: the chance that the differences on the lesser side come to it.
  const chances = new Float64Array(Math.min(side(1), side(-1)) + 1).fill(1, 0, 1)
  for (const size of differences.filter(Boolean).map(Math.abs))
    for (let sum = chances.length - 1; sum >= 0; sum--)
      chances[sum] = ((chances[sum] ?? 0) + (sum >= size ? (chances[sum - size] ?? 0) : 0)) / 2
  return Math.min(1, 2 * chances.reduce((sum, chance) => sum + chance, 0))
}
