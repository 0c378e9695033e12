import { Effect } from "effect"
import { Answers, Approval, Features, Runs } from "featuresmith"
import { expect, it, vi } from "vitest"
import { js, project } from "../support/project.ts"
import { seeded } from "../support/random.ts"

/** A step logs its key, and gives or throws what its name says. */
const mark = js(
  `({ name, round = 0 }, { idempotencyKey }) => {
    fs.appendFileSync("$DIR/" + process.env.TRIAL, name + " " + idempotencyKey + "\\n")
    if (name.startsWith("bad")) throw new Error(name)
    return { name, round: round + 1, isLast: round > 0 }
  }`,
  "arguments: { name: { required: true }, round: { type: integer } }",
)

const workflowFrom = (seed: number) => {
  const { pick, many, chance } = seeded(seed)
  let count = 0
  const call = (name = "good", more = {}) => ({
    action: "mark",
    with: { name: `${name}${count++}`, ...more },
  })
  const block = (depth: number): Array<object> => many(1, 2, () => step(depth - 1))
  const step = (depth: number): object => {
    const id = `s${count++}`
    const leaves = [
      () => call(),
      () => ({ ...call(), approve: true }),
      () => ({ ask: { prompt: id, default: id } }),
    ]
    const blocks = [
      () => ({ parallel: block(depth) }),
      () => ({ steps: block(depth), unless: chance(0.2) }),
      () => ({ switch: "{input.side}", cases: { left: block(depth), right: block(depth) } }),
      () => ({
        repeat: [...block(depth), { id, ...call("good", { round: `{previous.${id}.round}` }) }],
        until: `{${id}.isLast}`,
        max: 2,
      }),
      () => ({ steps: [...block(depth), call("bad"), call()], catch: block(depth) }),
      () => ({ ...call("bad"), each: [1, 1, 2], catch: chance(0.3) ? "keep" : block(Math.min(depth, 2)) }),
    ]
    return pick<() => object>(depth > 0 ? blocks : leaves)()
  }
  return JSON.stringify({
    tool: { arguments: { side: { enum: ["left", "right"], required: true } } },
    steps: [{ parallel: block(3) }],
  })
}

it.each([1, 2, 3, 4, 5, 6, 7, 8])(
  "a generated workflow that is resumed at each wait does what an unbroken run does (seed %i)",
  async (seed) => {
    const p = project({ "actions/mark.js": mark, "workflows/w.yml": workflowFrom(seed) })
    const run = Features.run("w", { side: seed % 2 ? "left" : "right" })
    const ran = (trial: string) =>
      p
        .lines(trial)
        .map((line) => line.split(" ")[0]!)
        .toSorted()
    const unbroken = Effect.provide(Features.durable("unbroken")(run), [
      Answers.layer(() => Effect.succeedSome(undefined)),
      Approval.layer(() => Effect.succeed(true)),
    ])
    const broken: Effect.Effect<unknown, unknown, any> = Effect.catchTag(
      Features.durable("broken")(run),
      "RunSuspended",
      ({ approvals }) => Effect.andThen(Runs.approve("broken", [approvals.at(-1)!.id]), () => broken),
    )
    vi.stubEnv("TRIAL", "unbroken")
    const expected = await p.use(unbroken)
    vi.stubEnv("TRIAL", "broken")
    expect([await p.use(broken), ran("broken")]).toEqual([expected, ran("unbroken")])
    expect(new Set(p.lines("broken")).size).toBe(p.lines("broken").length)
  },
)
