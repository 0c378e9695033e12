import { Client } from "@modelcontextprotocol/client"
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio"
import { Effect } from "effect"
import { Skills } from "featuresmith"
import { describe, expect, it, onTestFinished } from "vitest"
import { calls, modelServer, toolResults } from "../support/model-server.ts"
import { bin, type Files, js, project } from "../support/project.ts"

const skills = {
  "skills/sql/SKILL.md": "---\ndescription: Tune slow database queries\n---\nExplain first.",
  "skills/backup/SKILL.md": "---\ndescription: Copy a database\n---\nDump it.",
  "skills/backup/wipe/SKILL.md":
    "---\ndescription: Wipe the database\ntriggers: [wipe]\ndisable-model-invocation: true\n---\nDROP ALL",
}

/** Runs an agent whose model makes these calls. */
const run = async (agent: string, prompt: string, made: Array<[string, object]>, files: Files = skills) => {
  const server = await modelServer([calls(...made), "ok"])
  const p = project({ ...server.config(), ...files, "agents/a.yml": `prompt: "{prompt}"\n${agent}` })
  await p.run("a", [prompt])
  const { requests } = server
  const tools = requests[0].tools?.map((tool: any) => tool.function.name)
  return { p, tools, results: toolResults(requests[1]), sent: JSON.stringify(requests) }
}

describe("find-skill", () => {
  it("comes with skills: auto, and reaches a skill that was not offered", async () => {
    const { tools, results } = await run("skills: auto", "Everything crawls", [
      ["find-skill", { query: "slow queries" }],
      ["load-skill", { name: "sql" }],
      ["find-skill", { query: "picnic" }],
    ])
    expect(tools).toEqual(["load-skill", "find-skill"])
    expect(results).toEqual([
      "- **sql**: Tune slow database queries",
      "Explain first.",
      expect.stringContaining("No skill"),
    ])
  })

  it("is left out where there is nothing to find", async () => {
    const only = { "skills/wipe/SKILL.md": skills["skills/backup/wipe/SKILL.md"] }
    expect((await run("skills: auto", "wipe", [["find-skill", {}]], only)).tools).toBeUndefined()
  })

  it("does not come with a list, and keeps to the list when it is asked for", async () => {
    const made: Array<[string, object]> = [
      ["find-skill", { query: "database" }],
      ["load-skill", { name: "backup" }],
    ]
    expect((await run("skills: [sql]", "go", made)).tools).toEqual(["load-skill"])
    expect((await run("skills: [sql]\ntools: [find-skill]", "go", made)).results).toEqual([
      "- **sql**: Tune slow database queries",
      expect.stringContaining("is on offer"),
    ])
  })

  it("stays with a waiting run, whatever is confirmed or deleted meanwhile", async () => {
    const server = await modelServer([calls(["ship"]), "done"])
    const p = project({
      ...server.config(),
      ...skills,
      "actions/ship.js": js("() => 1", "description: Ships"),
      "agents/a.yml": 'prompt: "{prompt}"\nskills: auto\ntools: [ship?]',
    })
    await p.cli(["run", "a", "Everything crawls", "--run-id", "r"])
    await p.cli(["skills", "confirm", "sql", "--run-id", "r"])
    p.remove("features/skills")
    expect((await p.cli(["runs", "approve", "r"])).stdout).toBe("done\n")
    const [first, second] = server.requests.map(({ tools, messages }) => [tools, messages[0]])
    expect(second).toEqual(first)
  })
})

it("load-skill gives the folder and its first files, if there are any", async () => {
  const many = Array.from({ length: 60 }, (_, i) => [`skills/sql/data/deep/${i}.csv`, ""])
  const files = {
    ...skills,
    ...Object.fromEntries(many),
    "skills/sql/scripts/plan.sh": "",
    "skills/sql/.env": "",
  }
  const { p, results } = await run("skills: [sql]", "go", [["load-skill", { name: "sql" }]], files)
  const [body, , folder, ...listed] = results[0]!.split("\n")
  expect([body, folder]).toEqual(["Explain first.", expect.stringContaining(p.path("features/skills/sql"))])
  expect([listed.length, listed[0], listed.at(-1)]).toEqual([51, "- scripts/plan.sh", "and 11 more"])
})

it("a skill's .env files, by any of their names, are neither loaded nor embedded", async () => {
  const files = { ...skills, "package.json": '{ "type": "module" }', "skills/sql/prod.env": "A=hunter2" }
  const { p, sent } = await run(
    "skills: [sql]",
    "go",
    [["load-skill", { name: "sql", file: "prod.env" }]],
    files,
  )
  await p.link().cli(["codegen", "--embed"])
  expect([sent, p.read("features.embed.ts")].join()).not.toContain("hunter2")
})

describe("disable-model-invocation", () => {
  it.each(["skills: auto", "skills: [backup, wipe]"])(
    "keeps a skill from an agent with %s",
    async (agent) => {
      const { sent, results } = await run(
        `${agent}\ntools: [find-skill, show-feature, read-feature]`,
        "wipe the database %wipe",
        [
          ["load-skill", { name: "backup" }],
          ["find-skill", { query: "wipe the database" }],
          ["load-skill", { name: "wipe" }],
          ["load-skill", { name: "wipe", file: "SKILL.md" }],
          ["load-skill", { name: "backup", file: "wipe/SKILL.md" }],
          ["show-feature", { name: "wipe", type: "skill" }],
          ["read-feature", { name: "wipe", type: "skill" }],
        ],
      )
      expect(results[0]).toBe("Dump it.")
      expect(sent).not.toMatch(/DROP ALL|Wipe the/)
    },
  )

  it("is a warning in an agent that lists the skill", async () => {
    const p = project({ ...skills, "agents/a.yml": 'prompt: "{prompt}"\nskills: [wipe]' })
    expect(await p.diagnostics()).toMatchObject([{ code: "unknown-skill", severity: "warning" }])
  })

  it("keeps it from the routing built-ins", async () => {
    const server = await modelServer(["wipe"])
    const p = project({
      ...server.config(),
      ...skills,
      "workflows/w.yml": "steps: [{ agent: agent-smith-help-route-skill }, { adaptater: load-route-skill }]",
    })
    expect(JSON.stringify([await p.run("w", ["wipe it"]), server.requests])).not.toMatch(/DROP ALL|Wipe the/)
  })

  it("leaves it to people and programs", async () => {
    const server = await modelServer(["ok"])
    const p = project({ ...server.config(), ...skills, "agents/a.yml": 'prompt: "{prompt}"' })
    await p.cli(["run", "a", "%wipe"])
    expect(server.requests[0].messages[0].content).toBe("DROP ALL")
    expect(
      await p.use(Skills.use((service) => Effect.all([service.read("wipe"), service.search("wipe")]))),
    ).toMatchObject(["DROP ALL", [{ skill: { id: "wipe", disableModelInvocation: true } }]])
  })

  it("makes it an MCP prompt, but no resource", async () => {
    const client = new Client({ name: "test", version: "1" })
    const cwd = project(skills).dir
    await client.connect(
      new StdioClientTransport({ command: process.execPath, args: [bin, "mcp"], cwd, stderr: "ignore" }),
    )
    onTestFinished(() => client.close())
    expect(JSON.stringify(await client.getPrompt({ name: "wipe" }))).toContain("DROP ALL")
    expect((await client.listResources()).resources.map(({ name }) => name)).toEqual(["backup", "sql"])
    for (const uri of ["skill://wipe/SKILL.md", "skill://backup/wipe/SKILL.md"])
      await expect(client.readResource({ uri })).rejects.toThrow(uri)
  })
})
