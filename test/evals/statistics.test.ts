import { expect, it } from "vitest"
import { caseReport, verdictOn } from "../../src/evals/compare.ts"
import type { Trial } from "../../src/evals/report.ts"
import { intervalOf, passK, signFlipP } from "../../src/evals/statistics.ts"
import { seeded } from "../support/random.ts"

// The figures are SciPy's: binomtest, its Wilson interval, and an exhaustive permutation_test.
it.each([
  [17, 20, 0.6395811352592431, 0.9476312541037835],
  [5, 5, 0.5655175352168251, 1],
  [0, 8, 0, 0.32440756488388023],
  [6, 12, 0.2537815976337061, 0.7462184023662939],
])("the interval of %i in %i", (passed, of, low, high) => {
  expect(intervalOf(passed / of, of)).toEqual([expect.closeTo(low, 12), expect.closeTo(high, 12)])
})

const flips = (up: number, down: number) => [...Array(up).fill(1), ...Array(down).fill(-1), 0, 0]

it.each([
  [flips(0, 0), 1],
  [flips(6, 0), 0.03125],
  [flips(5, 0), 0.0625],
  [flips(9, 2), 0.0654296875],
  [flips(1, 10), 0.01171875],
  [[3, 2, 2, 1, 1, 1, -1, 0], 0.078125],
  [[3, 3, 3, 2, 2, 1, 1, -1], 0.03125],
  [[-3, -1, 2, 0, 1], 1],
])("the paired test of %j", (differences, p) => {
  expect(signFlipP(differences)).toBeCloseTo(p, 12)
})

it("pass^k is the mean of C(passes, k) / C(trials, k)", () => {
  const cases = [
    [5, 5],
    [4, 5],
    [3, 5],
    [2, 5],
    [3, 4],
    [2, 2],
  ].map(([passed, of]) => ({ passed: passed!, of: of! }))
  expect(passK(cases, 3)).toBeCloseTo(0.35, 12)
})

const shareDecided = (cases: number, before: number, now: number, gain = 0) => {
  const random = seeded(cases + now)
  const trials = (count: number, rate: number) =>
    Array.from(
      { length: count },
      () =>
        ({ status: random.chance(0.05) ? "errored" : random.chance(rate) ? "passed" : "failed" }) as Trial,
    )
  const verdicts = Array.from({ length: 1000 }, () => {
    const rates = Array.from({ length: cases }, () => random.pick([0.1, 0.5, 0.8, 0.9, 0.9, 1]))
    return verdictOn(
      rates.map((rate) =>
        caseReport({ name: "", input: "" }, trials(now, rate + gain), trials(before, rate)),
      ),
    ).verdict
  })
  return verdicts.filter((verdict) => verdict !== "unclear").length / verdicts.length
}

it.each([
  [20, 1, 1],
  [30, 3, 3],
  [100, 5, 5],
  [100, 1, 10],
])("two equal agents are told apart at most 6%% of the time: %i cases, %i and %i trials", (...sizes) => {
  expect(shareDecided(...sizes)).toBeLessThanOrEqual(0.06)
})

it("two unequal agents are told apart", () => {
  expect(shareDecided(50, 3, 3, -0.3)).toBeGreaterThan(0.95)
})
