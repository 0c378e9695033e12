import { Effect, Scheduler } from "effect"
import { Features, Skills } from "featuresmith"
import { SkillRegistry } from "featuresmith/skills"
import { readdirSync, readFileSync } from "node:fs"
import { DatabaseSync } from "node:sqlite"
import { describe, expect, it } from "vitest"
import { modelServer, status } from "../support/model-server.ts"
import { js, project, type Project } from "../support/project.ts"
import { seeded } from "../support/random.ts"

const skill = (description: string, more = "") => `---\ndescription: ${description}\n${more}---\nBody`
const skills = {
  "skills/pdf/SKILL.md": skill("Merge and split PDF documents"),
  "skills/sql/SKILL.md": skill("Tune slow database queries"),
  "skills/git/SKILL.md": skill("Find the commit that broke something"),
}

const search = (task: string) =>
  Skills.use((service) => Effect.map(service.search(task), (found) => found.map(({ skill }) => skill.id)))
const confirm = (name: string, ...tasks: Array<string>) =>
  Skills.use((service) => Effect.forEach(tasks, (task) => service.confirm(name, { task })))
const kept = async (p: Project, ...args: Array<string>) =>
  (await p.json(["skills", "tasks", ...args])).map(({ task }: any) => task)
const stateOf = (p: Project) =>
  readdirSync(p.path(".featuresmith"))
    .map((file) => readFileSync(p.path(".featuresmith", file), "latin1"))
    .join()

const embedder = (vector: (text: string) => Array<number>) =>
  modelServer((body) =>
    status(200, {
      data: body.input.map((text: string, index: number) => ({ index, embedding: vector(text) })),
    }),
  )

describe("a confirmed task", () => {
  it("finds its skill at once, and changes neither its file nor its confidence", async () => {
    const p = project(skills)
    const query = "my dashboard is sluggish"
    const program = Effect.all([search(query), confirm("sql", "The dashboard feels sluggish"), search(query)])
    expect(await p.use(program)).toMatchObject([[], [{ runs: 0, confidence: "low" }], ["sql"]])
    expect(await p.json(["skills", "search", query])).toMatchObject([
      { reason: "known tasks: dashboard, sluggish" },
    ])
    expect(p.read("features/skills/sql/SKILL.md")).toBe(skills["skills/sql/SKILL.md"])
  })

  it("reaches a process that is running, as do its forgetting and a new store", async () => {
    const p = project(skills)
    const after = (line: string) =>
      Effect.andThen(
        Effect.promise(() => p.cli(["skills", ...line.split(" ")])),
        search("sluggish"),
      )
    const program = Effect.all([
      search("sluggish"),
      after("confirm sql --task sluggish"),
      after("forget sql"),
      after("confirm git --task sluggish"),
      Effect.andThen(
        Effect.sync(() => p.remove(".featuresmith/evidence.db")),
        after("confirm pdf --task sluggish"),
      ),
    ])
    expect(await p.use(program)).toEqual([[], ["sql"], [], ["git"], ["pdf"]])
  })

  it("ranks as the same example does, from a file or in a registry", async () => {
    const tasks = ["The dashboard is sluggish, again", "A report times out"]
    const scored = (p: Project) =>
      p.json(["skills", "search", "sluggish report"]).then(([{ score, reason }]) => ({ score, reason }))
    const confirmed = project(skills)
    await confirmed.use(confirm("sql", ...tasks))
    for (const examples of [
      `examples: ${JSON.stringify(tasks)}`,
      `metadata: { examples: ${JSON.stringify(tasks.join("\n"))} }`,
    ]) {
      const p = project({
        ...skills,
        "skills/sql/SKILL.md": skill("Tune slow database queries", `${examples}\n`),
      })
      expect(await scored(p)).toEqual(await scored(confirmed))
    }
    const registry = new SkillRegistry()
    registry.registerSkill({
      id: "s",
      name: "s",
      domain: "",
      content: "",
      triggers: [],
      agentRoles: [],
      examples: tasks,
    })
    expect(registry.searchSkills("sluggish")).toHaveLength(1)
  })

  it("ranks the same however many came and went before it", async () => {
    const ids = ["git", "pdf", "sql"]
    const query = "zebra0 zebra1 zebra2 zebra3"
    const scored = (found: ReadonlyArray<any>) => found.map(({ skill, score }) => [skill.id, score])
    const step = Effect.fnUntraced(function* (n: number) {
      const service = yield* Skills
      // One skill rests for longer than any change stays recent.
      const name = ids[n < 20 || n > 130 ? n % 3 : n % 2]!
      yield* n % 11 === 10
        ? service.forget({ skill: name })
        : service.confirm(name, { task: `zebra${n % 7} okapi${n % 5}` })
      const tasks = (yield* service.tasks()).toReversed()
      const registry = new SkillRegistry()
      for (const id of ids) {
        const examples = tasks.filter(({ skill }) => skill === id).map(({ task }) => task)
        registry.registerSkill({
          id,
          name: id,
          domain: "",
          content: "",
          triggers: [],
          agentRoles: [],
          examples,
        })
      }
      expect(scored(yield* service.search(query))).toEqual(scored(registry.searchSkills(query)))
    })
    await project(skills).use(Effect.forEach([...Array(140).keys()], step))
  })

  it("does not bury a skill that has none", async () => {
    const p = project({ ...skills, "skills/sign/SKILL.md": skill("Sign a contract") })
    const tasks = Array.from({ length: 32 }, (_, i) => `Merge chapter ${i} of the contract into one file`)
    const program = Effect.andThen(confirm("pdf", ...tasks), search("sign this contract file"))
    expect(await p.use(program)).toEqual(["sign", "pdf"])
  })

  it("is taken from the recorded run, unless one is given or refused", async () => {
    const server = await modelServer(["ok"])
    const p = project({
      ...skills,
      ...server.config(),
      "agents/a.yml": 'prompt: "{prompt}"',
      "actions/file.js": js("() => 1", "arguments: { title: {}, password: {} }"),
    })
    await p.cli(["run", "a", "The dashboard is sluggish", "--run-id", "one"])
    await p.use(Features.durable("two")(Features.run("file", { title: "Join scans", password: "hunter" })))
    await p.cli(["skills", "confirm", "sql", "--run-id", "one"])
    await p.use(
      Skills.use((service) =>
        Effect.all([
          service.confirm("pdf", { runId: "two" }),
          service.confirm("git", { runId: "one", task: "" }),
          service.confirm("git", { runId: "two", task: "Given" }),
          service.confirm("git", { runId: "unrecorded" }),
        ]),
      ),
    )
    expect(await kept(p)).toEqual(["Given", "Join scans", "The dashboard is sluggish"])
  })

  it("is masked, cut and kept once, and the oldest make room", async () => {
    const key = "sk-0123456789abcdefghijklmn"
    const p = project({
      ...skills,
      "featuresmith.yml": `backends: { b: { url: "http://localhost:1", apiKey: ${key} } }`,
    })
    const many = Array.from({ length: 40 }, (_, i) => `task ${i}`)
    await p.use(
      Effect.all([confirm("git", ...many, "task  20\n"), confirm("sql", `${"x".repeat(488)} ${key} more`)]),
    )
    expect(await kept(p, "git")).toEqual([
      "task 20",
      ...many
        .slice(8)
        .reverse()
        .filter((task) => task !== "task 20"),
    ])
    expect(await kept(p, "sql")).toEqual([`${"x".repeat(488)} <redacted> `])
  })

  it("is not lost among confirmations and searches that run at once", async () => {
    const p = project(skills)
    const work = Array.from({ length: 30 }, (_, i) =>
      Effect.all([confirm("sql", `task ${i}`), search("task"), search("x")]),
    )
    await p.use(
      Effect.all(work, { concurrency: "unbounded" }).pipe(
        Effect.provideService(Scheduler.MaxOpsBeforeYield, 20),
      ),
    )
    expect(await kept(p)).toHaveLength(30)
  })

  it("is needed where no run is named", async () => {
    const p = project(skills)
    expect(await p.use(Effect.flip(confirm("sql", " ")))).toMatchObject({ _tag: "InvalidInput" })
  })
})

it("a task stays with its skill's file as namesakes come and go", async () => {
  const p = project({ "skills/b/deploy/SKILL.md": skill("With Helm") })
  const owners = async () => [await p.use(search("zanzibar")), await p.use(search("timbuktu"))]
  await p.use(confirm("deploy", "zanzibar"))
  const other = { "skills/a/deploy/SKILL.md": skill("With Docker") }
  await p.write(other).use(confirm("deploy", "timbuktu"))
  expect(await owners()).toEqual([["b.deploy"], ["deploy"]])
  p.remove("features/skills/a")
  expect(await owners()).toEqual([["deploy"], []])
  expect(await kept(p.write(other), "b.deploy")).toEqual(["zanzibar"])
  expect(await owners()).toEqual([["b.deploy"], ["deploy"]])
})

it.each([
  ["a namesake", "skills/team/deploy/SKILL.md"],
  ["one that it shadowed", "more/skills/deploy/SKILL.md"],
])("%s gets nothing of a deleted skill with its name", async (_, other) => {
  const p = project({
    "featuresmith.yml": "features: [./features, ./more]",
    "skills/deploy/SKILL.md": skill("Release the website"),
    "more/actions/a.js": js("() => 1"),
    [other]: skill("Flash firmware"),
  })
  const confirmed = (runId: string, task = "") => Skills.use((all) => all.confirm("deploy", { runId, task }))
  await p.use(confirmed("one", "walrus"))
  p.remove("features/skills/deploy")
  expect(await p.use(Effect.all([search("walrus"), confirmed("two")]))).toMatchObject([
    [],
    { runs: 1, confidence: "low" },
  ])
})

describe("a task follows its skill", () => {
  const [mine, other] = [skill("Release the website"), skill("Flash firmware")]
  const laidOut = (p: Project, layout: Record<string, string>) => {
    p.remove("features/skills")
    return p.write(
      Object.fromEntries(Object.entries(layout).map(([way, text]) => [`skills/${way}/SKILL.md`, text])),
    )
  }
  const owners = Skills.use((service) =>
    Effect.map(service.search("walrus"), (found) => found.map(({ skill }) => skill.description)),
  )

  it.each<[string, Array<Record<string, string>>, Array<string>]>([
    ["that is moved", [{ "web/deploy": mine }], ["Release the website"]],
    ["that is edited", [{ deploy: skill("Release it") }], ["Release it"]],
    [
      "that loses its name by a move",
      [{ "web/deploy": mine, "team/deploy": other }],
      ["Release the website"],
    ],
    ["whose place another takes", [{ "web/deploy": mine, deploy: skill("New") }], ["Release the website"]],
    [
      "that comes back",
      [{ "team/deploy": other }, { "team/deploy": other, "web/deploy": mine }],
      ["Release the website"],
    ],
    ["and no other that moves to its place", [{ "team/deploy": other }, { deploy: other }], []],
    [
      "that is edited after a copy was made",
      [
        { deploy: mine, "old/deploy": skill("Release the website") + "." },
        { deploy: skill("Release it"), "old/deploy": mine + "." },
      ],
      ["Release it"],
    ],
    [
      "and no other with its description",
      [{ deploy: mine, "web/deploy": mine + "." }, { "web/deploy": mine + "." }],
      [],
    ],
    ["and no later one in its place", [{ "team/deploy": other }, { deploy: skill("New") }], []],
    ["and no stranger of its name", [{ "web/deploy": skill("New") }], []],
  ])("%s", async (_, layouts, expected) => {
    const p = project({ "skills/deploy/SKILL.md": mine, "skills/team/deploy/SKILL.md": other })
    await p.use(confirm("deploy", "walrus"))
    let found
    for (const layout of layouts) found = await laidOut(p, layout).use(owners)
    expect(found).toEqual(expected)
  })

  it("and is forgotten by the name that it had", async () => {
    const p = project({ "skills/deploy/SKILL.md": mine })
    await p.use(confirm("deploy", "walrus"))
    expect(await laidOut(p, { "web/deploy": other }).json(["skills", "forget", "deploy"])).toEqual({
      forgotten: 1,
    })
  })

  it("between the files and an older bundle", async () => {
    const p = project({ "skills/team/deploy/SKILL.md": mine, "package.json": '{ "type": "module" }' }).link()
    await p.cli(["codegen", "--embed"])
    const { catalog } = await import(p.path("features.embed.ts"))
    await p.use(confirm("deploy", "walrus"), { catalog })
    p.write({ "skills/deploy/SKILL.md": other })
    expect([await p.use(owners), await p.use(owners, { catalog }), await p.use(owners)].flat()).toEqual(
      Array(3).fill("Release the website"),
    )
  })
})

describe("forgetting", () => {
  it("leaves no copy of a task that SQLite has moved, or that has made room", async () => {
    const server = await embedder((text) => Array.from({ length: 64 }, (_, i) => text.length % (i + 2)))
    const p = project({ ...skills, ...server.config("", "embeddings: { model: mini }") })
    const { int, pick } = seeded(3)
    const left = await p.use(
      Effect.gen(function* () {
        const service = yield* Skills
        const runs = Array.from({ length: 120 }, (_, n) => `run${n}x`)
        for (const [n, runId] of runs.entries()) {
          yield* service.confirm(pick(["git", "pdf", "sql"]), {
            runId,
            task: `of${runId} ${"no ".repeat(int(40))}`,
          })
          if (n % 7 === 0) yield* search("anything")
        }
        return yield* Effect.filter(runs, (runId) =>
          Effect.map(service.forget({ runId }), () => stateOf(p).includes(`of${runId}`)),
        )
      }),
    )
    expect(left).toEqual([])
  })

  it("refuses a name that is no skill's and has no tasks", async () => {
    const p = project(skills)
    await p.use(confirm("git", "zanzibar"))
    p.remove("features/skills/git")
    const { status, stderr } = await p.cli(["skills", "forget", "sqll"])
    expect([status === 0, stderr]).toEqual([false, expect.stringContaining('did you mean "sql"?')])
    expect((await p.cli(["skills", "forget", "git"])).stdout).toBe("Forgot 1 task\n")
  })

  it("goes by number, run or skill, even a deleted one, and needs to be told which", async () => {
    const p = project(skills)
    await p.use(Effect.all([confirm("git", "a", "b"), confirm("pdf", "c"), confirm("sql", "d")]))
    await p.cli(["skills", "confirm", "sql", "--run-id", "r", "--task", "e"])
    p.remove("features/skills/pdf")
    expect((await p.cli(["skills", "forget"])).status).toBe(2)
    expect(await p.use(Effect.flip(Skills.use(({ forget }) => forget({ skill: undefined }))))).toMatchObject({
      _tag: "InvalidInput",
    })
    for (const which of [["--id", "1"], ["--run-id", "r"], ["pdf"]])
      expect((await p.cli(["skills", "forget", ...which])).stdout).toBe("Forgot 1 task\n")
    expect((await p.cli(["skills", "tasks"])).stdout).toBe("2  git  b\n4  sql  d\n")
    expect(await p.json(["skills", "forget", "--all"])).toEqual({ forgotten: 2 })
  })

  it("leaves no word or vector of the task in any file", async () => {
    const server = await embedder((text) => (/zanzibar/.test(text) ? [0.6, 0.8] : [1, 0]))
    const p = project({ ...skills, ...server.config("", "embeddings: { model: mini }") })
    const traces = ["zanzibar", Buffer.from(Float32Array.of(0.6, 0.8).buffer).toString("latin1")]
    const found = () => traces.map((trace) => stateOf(p).includes(trace))
    await p.use(Effect.all([confirm("sql", "zanzibar"), confirm("git", "other"), search("anything")]))
    expect(found()).toEqual([true, true])
    using reader = new DatabaseSync(p.path(".featuresmith/evidence.db"))
    reader.exec("SELECT 1 FROM task")
    await p.cli(["skills", "forget", "sql"])
    expect(found()).toEqual([false, false])
  })

  it("keeps the words out of an index that a running process stores later", async () => {
    const p = project(skills)
    await p.use(
      Effect.all([
        confirm("sql", "zanzibar"),
        search("anything"),
        Effect.promise(() => p.cli(["skills", "forget", "sql"])),
        confirm("git", ...Array.from({ length: 60 }, (_, i) => `task ${i}`)),
        search("anything"),
      ]),
    )
    expect([p.sql("SELECT id FROM search", "evidence.db").length, stateOf(p).includes("zanzibar")]).toEqual([
      1,
      false,
    ])
  })

  it("comes with learning a new skill under an old name", async () => {
    const p = project(skills)
    await p.use(confirm("sql", "sluggish"))
    p.remove("features/skills/sql")
    await p.cli(["skills", "learn", "sql", "--description", "d", "--content", "c"])
    expect(await kept(p)).toEqual([])
  })
})

it("tasks count by meaning too, and each is embedded once", async () => {
  const server = await embedder((text) => (/sluggish|crawls/.test(text) ? [1, 0] : [0, 1]))
  const p = project({ ...skills, ...server.config("", "embeddings: { model: mini }") })
  const program = Effect.all([search("it crawls"), confirm("sql", "sluggish"), search("it crawls")])
  expect(await p.use(program)).toMatchObject([[], [{}], ["sql"]])
  expect(await p.use(search("it crawls"))).toEqual(["sql"])
  expect(server.requests.filter(({ input }) => input.includes("sluggish"))).toHaveLength(1)
})

describe("the stored indexes", () => {
  it("follow an edit, a rename and a removal", async () => {
    const p = project(skills)
    const found = () => p.use(search("slow"))
    expect([await found(), await found()]).toEqual([["sql"], ["sql"]])
    p.write({ "skills/sql/SKILL.md": skill("Tune fast database queries") })
    expect(await found()).toEqual([])
    p.write({ "skills/db/SKILL.md": skills["skills/sql/SKILL.md"] })
    expect(await found()).toEqual(["db"])
    p.remove("features/skills/db")
    p.write({ "skills/dc/SKILL.md": skills["skills/sql/SKILL.md"] })
    expect(await found()).toEqual(["dc"])
  })

  it("follow a promotion", async () => {
    const p = project(skills)
    await p.use(search("slow"))
    const [{ score }] = await p.json(["skills", "search", "slow"])
    await p.cli(["skills", "confirm", "sql", "--promote"])
    expect((await p.json(["skills", "search", "slow"]))[0].score).toBeGreaterThan(score)
  })

  it("give what a rebuilt one gives, after many changes and after damage", async () => {
    const p = project(skills)
    const ranking = Skills.use((service) =>
      Effect.map(service.search("slow report 7 again"), (found) => found.map(({ score }) => score)),
    )
    const steps = Array.from({ length: 70 }, (_, i) =>
      Effect.andThen(confirm(i % 3 ? "sql" : "git", `report ${i % 9} of week ${i}`), ranking),
    )
    const followed = (await p.use(Effect.all(steps))).at(-1)
    expect(await p.use(ranking)).toEqual(followed)
    for (const file of ["index.db", "evidence.db"]) {
      using database = new DatabaseSync(p.path(".featuresmith", file))
      database.exec(
        "UPDATE search SET packed = unhex(replace(hex(packed), hex('slow'), hex('glow')) || '00')",
      )
    }
    expect(await p.use(ranking)).toEqual(followed)
  })
})
