import { Features, Runs } from "featuresmith"
import { describe, expect, it } from "vitest"
import { durable } from "../support/durable.ts"
import { calls, modelServer } from "../support/model-server.ts"
import { js, project, sh } from "../support/project.ts"

describe("approval", () => {
  const files = {
    "actions/send.yml": sh('echo "sent $1" >> $DIR/log; echo $1'),
    "actions/slow.js": js(
      'async () => { await new Promise((r) => setTimeout(r, 300)); fs.appendFileSync("$DIR/log", "slow\\n") }',
    ),
    "workflows/w.yml": `
      steps:
        - parallel:
            - { id: a, action: send, with: [x], approve: true }
            - { id: b, action: send, with: [x], approve: true }
            - action: slow
      result: "{a}{b}"`,
  }

  it("suspends once the other branches are done, and goes on from another process", async () => {
    const p = project(files)
    expect(await p.cli(["run", "w", "--run-id", "r"])).toMatchObject({
      status: 3,
      stdout: "",
      stderr: expect.stringContaining("runs approve r"),
    })
    expect([(await p.cli(["runs", "resume", "r"])).status, p.lines("log")]).toEqual([3, ["slow"]])
    expect(await p.cli(["runs", "approve", "r"])).toMatchObject({
      status: 0,
      stdout: "xx\n",
      stderr: expect.stringMatching(/\$ sh -c .* sh x/),
    })
    expect(p.lines("log")).toEqual(["slow", "sent x", "sent x"])
    expect((await p.cli(["runs", "approve", "r"])).stderr).toContain("not waiting")
  })

  it("waits for all when only one is approved", async () => {
    const p = project(files)
    const { approvals } = await durable(p, Features.run("w"))
    await p.use(Runs.approve("r", [approvals[0].id]))
    expect((await durable(p, Features.run("w"))).approvals).toEqual([approvals[1]])
    expect(p.lines("log")).toEqual(["slow", "sent x"])
  })

  it("does not cover what was edited after it was asked for", async () => {
    const p = project(files)
    await p.cli(["run", "w", "--run-id", "r"])
    p.write({ "actions/send.yml": sh("echo other >> $DIR/log") })
    expect([(await p.cli(["runs", "approve", "r"])).status, p.lines("log")]).toEqual([3, ["slow"]])
  })

  it("ends a run that is rejected", async () => {
    const p = project(files)
    await p.cli(["run", "w", "--run-id", "r"])
    expect((await p.cli(["runs", "reject", "r"])).status).toBe(0)
    for (const verb of ["approve", "resume"]) expect((await p.cli(["runs", verb, "r"])).status).toBe(1)
    expect(p.lines("log")).toEqual(["slow"])
  })

  it("suspends for a tool?, without asking the model again", async () => {
    const server = await modelServer([calls(["send", { args: ["mail"] }]), "done"])
    const p = project({
      ...server.config(),
      ...files,
      "agents/a.yml": 'prompt: "{prompt}"\ntools: [send?]',
      "workflows/w.yml": "steps: [{ agent: a, retry: 2 }]",
    })
    expect((await p.cli(["run", "w", "go", "--run-id", "r"])).status).toBe(3)
    expect([(await p.cli(["runs", "approve", "r"])).stdout, server.requests.length, p.lines("log")]).toEqual([
      "done\n",
      2,
      ["sent mail"],
    ])
    const { steps } = await p.json(["runs", "show", "r"])
    expect(steps.filter(({ kind }: any) => kind === "model").at(-1)).toMatchObject({
      status: "done",
      tokens: { inputTokens: 10, outputTokens: 5 },
    })
  })
})
