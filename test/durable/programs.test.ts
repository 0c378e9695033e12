/** Generated programs, disturbed by kills, edits and resumes. `SEEDS=200` tries more of them. */
import { Runs } from "featuresmith"
import { expect, it } from "vitest"
import { calls, modelServer, toolResults } from "../support/model-server.ts"
import { js, project } from "../support/project.ts"
import { seeded } from "../support/random.ts"

/** Its name says how it behaves. The file `fuse` holds the length of the log at which the process dies. */
const work = js(
  `async ({ name }, { idempotencyKey }) => {
    const log = (what) => {
      fs.appendFileSync("log", [what, name, idempotencyKey].join(" ") + "\\n")
      const lines = fs.readFileSync("log", "utf8")
      if (lines.split("\\n").length - 1 === Number(fs.readFileSync("fuse", "utf8"))) process.kill(process.pid, "SIGKILL")
      return lines
    }
    const before = log("start")
    await new Promise((resolve) => name.startsWith("endless") || setTimeout(resolve, name.length % 3))
    if (name.startsWith("flaky") && !before.includes("fail " + name + " ")) {
      log("fail")
      throw new Error("not this time")
    }
    log("end")
    return name
  }`,
  "description: Works\narguments: { name: { required: true } }",
)

const generate = ({ pick, many, chance }: ReturnType<typeof seeded>) => {
  const files: Record<string, string> = { "actions/work.js": work }
  /** Each must end once, except that one of a pair will do. */
  const due: Array<Array<string>> = []
  let count = 0
  const named = (prefix: string) => `${prefix}${++count}`
  const job = (prefix = "job") => due[due.push([named(prefix)]) - 1]![0]!

  const step = (depth: number): object => {
    const leaves = [
      () => ({ action: "work", with: { name: job() }, approve: chance(0.4) }),
      () => ({ action: "work", with: { name: job("flaky") }, retry: pick([0, 1]) }),
      () => ({
        action: "work",
        each: many(1, 3, () => job()),
        with: { name: "{item}" },
        concurrency: pick([1, 3]),
      }),
      () => ({ agent: pick(["trusted", "asking"]), with: { prompt: many(1, 2, () => job()).join(" ") } }),
      () => ({ action: "work", with: { name: "never" }, if: false }),
    ]
    const nests = [
      () => ({ parallel: many(2, 3, () => step(depth - 1)) }),
      () => ({ workflow: workflow(depth - 1), with: [], retry: pick([0, 1]) }),
      () => ({ action: script(depth - 1), with: [], retry: pick([0, 1]) }),
    ]
    return pick(depth > 0 && chance(0.6) ? nests : leaves)()
  }
  const workflow = (depth: number) => {
    const name = named("flow")
    files[`workflows/${name}.yml`] = JSON.stringify({ steps: many(2, 3, () => step(depth)) })
    return name
  }

  const call = (name: string) => `Features.run("work", { name: "${name}" })`
  const code = (depth: number): string => {
    const leaves = [
      () => call(job()),
      () => `Effect.retry(${call(job("flaky"))}, { times: 1 })`,
      () => `Effect.race(${call(named("endless"))}, ${call(job())})`,
      () => {
        const [first, fallback] = due[due.push([named("flaky"), named("fallback")]) - 1]!
        return `Effect.catchTag(${call(first!)}, "JsError", () => ${call(fallback!)})`
      },
    ]
    const nests = [
      () => `Effect.all([${many(2, 3, () => code(depth - 1)).join()}], { concurrency: ${pick([1, 3])} })`,
      () => `Features.run("${workflow(depth - 1)}")`,
    ]
    return pick(depth > 0 && chance(0.6) ? nests : leaves)()
  }
  const script = (depth: number) => {
    const name = named("script")
    files[`actions/${name}.js`] =
      `import { Effect } from "effect"\nimport { Features } from "featuresmith"\nexport const action = () => Effect.all([${many(1, 3, () => code(depth)).join()}])`
    return name
  }

  const main = workflow(2)
  files["agents/trusted.yml"] = 'prompt: "{prompt}"\ntools: [work]'
  files["agents/asking.yml"] = 'prompt: "{prompt}"\ntools: [work?]'
  return { files, main, due }
}

const finishedWork = `SELECT value ->> 'result' ->> 'value' AS name FROM entry
  WHERE key LIKE '/%' AND value ->> 'name' = 'work' AND value ->> 'kind' = 'action' AND name NOT NULL`

it.each(Array.from({ length: Number(process.env.SEEDS ?? 8) }, (_, seed) => seed))(
  "no finished action runs twice, and a repeat has its key: program %i",
  async (seed) => {
    const random = seeded(seed)
    const { files, main, due } = generate(random)
    const server = await modelServer((body) => {
      const name = body.messages[0].content.split(" ")[toolResults(body).length]
      return name ? calls(["work", { name }]) : "done"
    })
    const p = project({ ...server.config(), ...files }).link()
    const log = () => p.lines("log").map((line) => line.split(" "))
    const namesOf = (wanted: string, lines = log()) =>
      lines.filter(([what]) => what === wanted).map(([, name]) => name!)
    const finished = new Set<string>()

    let command = ["run", main, "--run-id", "r"]
    for (let life = 0; ; life++) {
      const before = log().length
      p.write({ fuse: life < 5 && random.chance(0.7) ? String(before + 1 + random.int(8)) : "0" })
      const { status, signal, stderr } = await p.cli(command)
      expect(namesOf("start", log().slice(before)).filter((name) => finished.has(name))).toEqual([])
      if (status === 0) break
      if (status === 1) expect(stderr).toContain("not this time")
      expect(life).toBeLessThan(40)
      // What was in flight beside a kill or a failure may have ended unseen.
      if (status === 3) for (const name of namesOf("end", log().slice(before))) finished.add(name)
      if (signal) await p.use(Runs.show("r"))
      for (const { name } of p.sql(finishedWork, "runs.db")) finished.add(name)
      if (life < 5 && random.chance(0.5)) {
        const edited = random.pick(Object.keys(files))
        p.write({ [edited]: (files[edited] += edited.endsWith(".js") ? "\n// Edited" : "\n# Edited") })
      }
      command = ["runs", status === 3 && signal === null ? "approve" : "resume", "r"]
    }

    const [started, ended] = [new Set(namesOf("start")), new Set(namesOf("end"))]
    for (const [first = "", fallback = ""] of due) {
      expect([first, ended.has(first) || ended.has(fallback)]).toEqual([first, true])
      expect([first, ended.has(first) && started.has(fallback)]).toEqual([first, false])
    }
    const keys = new Set(log().map(([, , key]) => key))
    expect([new Set(log().map(([, name, key]) => `${name} ${key}`)).size, keys.size]).toEqual([
      started.size,
      started.size,
    ])
  },
)
