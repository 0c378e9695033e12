/** Untrusted text stays data, and a model is shown no defect and no credential. */
import { Effect } from "effect"
import { Features } from "featuresmith"
import { scriptedModel, testLayer } from "featuresmith/testing"
import { describe, expect, it } from "vitest"
import { agent, withModel } from "../support/agents.ts"
import { calls, toolResults } from "../support/model-server.ts"
import { js, project, python } from "../support/project.ts"

describe("%name in a prompt", () => {
  const files = {
    "skills/payroll/SKILL.md": "Salaries",
    "skills/big/SKILL.md": "Long. ".repeat(1000),
    "agents/none.yml": agent(),
    "agents/lists.yml": agent("skills: [big]"),
    "workflows/w.yml": "steps: [{ agent: none }]",
  }

  it("draws in only what the agent lists, and that once", async () => {
    const { p, requests } = await withModel(files)
    await p.run("none", ["%payroll$ %payroll"])
    await p.run("lists", [`%payroll ${"%big %big$ ".repeat(2000)}`])
    expect(requests[0].messages).toEqual([{ role: "user", content: "%payroll$ %payroll" }])
    expect(JSON.stringify(requests[1]).match(/Salaries|Long\./g)).toEqual(Array(1000).fill("Long."))
  })

  it("is no part of SQL", async () => {
    const { p, requests } = await withModel(files)
    await p.run("lists", ["LIKE '%big%' OR LIKE '%big' OR %big%"])
    expect(JSON.stringify(requests)).not.toContain("Long.")
  })

  it("draws in any that a person types, and none that is piped in", async () => {
    const { p, requests } = await withModel(files)
    await p.cli(["run", "w", "%payroll"])
    await p.cli(["run", "none", "-"], { stdin: "%payroll" })
    expect(requests.map(({ messages }) => messages[0].content)).toEqual(["Salaries", "%payroll"])
  })

  it("cannot be got round by asking the model to load the skill", async () => {
    const { p } = await withModel(
      files,
      (body) => toolResults(body)[0] ?? calls(["load-skill", { name: "payroll" }]),
    )
    expect((await p.run("lists", ["go"])).text).toContain('no skill "payroll" is on offer')
  })
})

describe("a defect", () => {
  const effectful = (body: string) =>
    `import { Effect, FileSystem } from "effect"\n${js(`() => ${body}`, "description: Looks up")}`

  it.each([
    'Effect.die(new Error("postgres://app:secret@db/x"))',
    'Effect.sync(() => { throw new Error("postgres://app:secret@db/x") })',
    'FileSystem.FileSystem.use((files) => files.exists("x"))',
  ])("ends the run unretried, and no model hears of it: %s", async (body) => {
    const { p, requests } = await withModel(
      {
        "actions/t.js": effectful(body),
        "agents/a.yml": agent("tools: [t]"),
        "workflows/w.yml": "steps: [{ agent: a, retry: 2 }]",
      },
      [calls(["t"]), "anyway"],
    )
    const { status, stderr } = await p.cli(["run", "w", "go"])
    expect([status, requests.length, stderr.includes("secret")]).toEqual([1, 1, false])
  })

  it.each([
    'Effect.orElseSucceed(Features.run("a", ["x"]), () => "hidden")',
    'executeAgent("a", ["x"])',
    'executeAgent("a", ["x"]).catch(() => "hidden")',
  ])("of a scripted model stays one through %s", async (call) => {
    const p = project({
      "agents/a.yml": agent(),
      "actions/t.ts": `import { Effect } from "effect"\nimport { Features } from "featuresmith"\nimport { executeAgent } from "featuresmith/promise"\nexport const action = () => ${call}`,
    })
    const run = Effect.provide(
      Effect.ignore(Features.run("t")),
      testLayer({ cwd: p.dir, model: scriptedModel([]) }),
    )
    await expect(Effect.runPromise(run)).rejects.toThrow("no reply for request 1")
  })
})

it("a model is shown no credential of a URL, and other URLs whole", async () => {
  const text =
    "postgres://app:s3cret@db/x https://ghp_s3cret0123456789abcdef@git.example mysql://db/x?password=s3cret&a=1 https://a.example/?q=1&access_token=s3cret"
  const plain =
    "http://a.example:8080/b@c?d=e:f@g redis://u:${PASSWORD}@h ssh://git@h https://a.example/?page_token=next"
  const { p, requests } = await withModel(
    {
      "actions/says.js": js(`() => ({ a: ${JSON.stringify(`${text} ${plain}`)} })`),
      "actions/throws.js": js(`() => { throw new Error(${JSON.stringify(text)}) }`),
      "agents/a.yml": agent("tools: [says, throws]"),
    },
    [calls(["says"], ["throws"]), "done"],
  )
  await p.run("a", [text])
  expect(JSON.stringify(requests)).not.toContain("s3cret")
  expect(toolResults(requests[1])[0]).toMatch(/app:<redacted>@db/)
  expect(toolResults(requests[1])[0]).toContain(plain)
})

describe("a model's value for a Python tool", () => {
  const told = async (body: string, text: string) => {
    const files = {
      "actions/t.py": python(body, "arguments: { text: {} }"),
      "agents/a.yml": agent("tools: [t]"),
    }
    return (
      await (
        await withModel(files, (request) => toolResults(request)[0] ?? calls(["t", { text }]))
      ).p.run("a", ["go"])
    ).text
  }
  const parsing =
    "import argparse\np = argparse.ArgumentParser(); p.add_argument('text', nargs='?'); p.add_argument('--wipe', action='store_true')\na = p.parse_args(); print(a.text, a.wipe)"

  it.each(["--wipe", "--wi", "-h", "- item"])("is a value to argparse: %s", async (text) =>
    expect(await told(parsing, text)).toBe(`${text} False`),
  )
  it.each(["- item", "--wipe", "-5"])("is sys.argv[1] to any other: %s", async (text) =>
    expect(await told("print('>', sys.argv[1])", text)).toBe(`> ${text}`),
  )
  it("is refused where the script looks for that very flag", async () =>
    expect(await told("print('--wipe' in sys.argv)", "--wipe")).toContain("would take it as an option"))
})
