import { describe, expect, it } from "vitest"
import { type Answer, calls, delta, modelServer, sse, stream } from "./support/model-server.ts"
import { type Files, js, project } from "./support/project.ts"

const capped = { env: { NODE_OPTIONS: "--max-old-space-size=400" } }
const agent = (more = "") => `prompt: "{prompt}"\n${more}`

const endless: Answer = async (response) => {
  const block = sse(Array(200).fill(delta({ content: "x".repeat(1000) })))
  stream(response)
  while (!(await new Promise((failed) => response.write(block, failed)))) continue
}

const aliases = `a0: &a0 [x]\n${Array.from({ length: 40 }, (_, i) => `a${i + 1}: &a${i + 1} [*a${i}, *a${i}, *a${i}]`).join("\n")}`

describe("past each default limit, under a cap on memory", () => {
  it.each<[string, () => Files, Answer?]>([
    ["limits.fileSize", () => ({ "agents/a.yml": agent(`# ${"x".repeat(9_000_000)}`) })],
    [
      "limits.fileSize",
      () => ({ "agents/a.yml": 'prompt: "{file:../big}"', "features/big": "x".repeat(9_000_000) }),
    ],
    ["limits.yamlNodes", () => ({ "agents/a.yml": agent(aliases) })],
    ["limits.yamlNodes", () => ({ "skills/a/SKILL.md": `---\n${aliases}\n---\nBody` })],
    ["limits.yamlDepth", () => ({ "agents/a.yml": agent(`x: ${"[".repeat(100)}${"]".repeat(100)}`) })],
    ["nesting depth", () => ({ "agents/a.yml": agent(`x: ${"[".repeat(1_000_000)}`) })],
    [
      "limits.depth",
      () =>
        Object.fromEntries(
          Array.from({ length: 30 }, (_, i) => [
            `workflows/${i ? `w${i}` : "a"}.yml`,
            `steps: [${i < 29 ? `{ workflow: w${i + 1} }` : "{ adaptater: prequery }"}]`,
          ]),
        ),
    ],
    ["limits.processOutput", () => ({ "actions/a.yml": "cmd: yes" })],
    [
      "limits.processOutput",
      () => ({ "actions/a.py": "import sys\nwhile True: sys.stderr.write('x' * 65536)" }),
    ],
    [
      "limits.fanOut",
      () => ({
        "actions/many.js": js("() => Array(100001).fill(0)"),
        "workflows/a.yml": 'steps: [{ id: m, action: many }, { action: many, each: "{m}" }]',
      }),
    ],
    ["limits.streamSize", () => ({ "agents/a.yml": agent() }), endless],
    ["limits.repeats", () => ({ "agents/a.yml": agent() }), calls(["absent"])],
    [
      "limits.turns",
      () => ({ "agents/a.yml": agent("tools: [wait]"), "actions/wait.js": js("() => 1", "polling: true") }),
      calls(["wait"]),
    ],
    ["limits.toolCalls", () => ({ "agents/a.yml": agent() }), calls(...Array(300).fill(["absent"]))],
    [
      "limits.toolResult",
      () => ({ "agents/a.yml": agent("tools: [big]"), "actions/big.js": js("() => 'x'.repeat(5e6)") }),
      calls(["big"]),
    ],
    [
      "limits.depth",
      () => ({ "agents/a.yml": agent("tool: {}\ntools: [a]") }),
      calls(["a", { prompt: "again" }], ["a", { prompt: "again" }]),
    ],
    [
      "limits.depth",
      () => ({ "agents/a.yml": agent("tools: [run-agent]") }),
      calls(["run-agent", { name: "a", prompt: "again" }]),
    ],
  ])("there is a clear refusal that names %s (%#)", async (words, files, answer = "ok") => {
    const p = project({ ...(await modelServer([answer])).config(), ...files() })
    const { status, stderr } = await p.cli(["run", "a", "go"], capped)
    expect([status, stderr.slice(0, 2000)]).toEqual([1, expect.stringContaining(words)])
  })

  it("a limit can be raised", async () => {
    const p = project({
      "featuresmith.yml": "limits: { fileSize: 20 }",
      "actions/a.yml": "args: [echo, a, b, c, d, e]",
    })
    expect((await p.fail("a"))._tag).toBe("FeatureNotFound")
    p.write({ "featuresmith.yml": "limits: { fileSize: 100000 }" })
    expect(await p.run("a")).toBe("a b c d e")
  })

  it("a folder of skills that nests too deep is named", async () => {
    expect(await project({ [`skills/${"d/".repeat(15)}SKILL.md`]: "Body" }).diagnostics()).toMatchObject([
      { fix: expect.stringContaining("limits.skillDepth") },
    ])
  })
})
