import { describe, expect, it } from "vitest"
import { agent, withModel } from "../support/agents.ts"
import { calls, toolResults } from "../support/model-server.ts"
import { eventually, js, project, sh } from "../support/project.ts"
import { setTimeout as sleep } from "node:timers/promises"
import { onTerminal } from "../support/terminal.ts"

const nap = { "actions/nap.yml": "args: [sleep, '0.7']" }

it.each(["process.stdout.write(question)", "fs.writeSync(2, question)"])(
  "a script's question stays on the screen: %s",
  async (ask) => {
    const p = project({
      ...nap,
      "actions/ask.js": js(`async () => {
      const question = "Execute query? update t set a = 1 "
      ${ask}
      return new Promise((resolve) => process.stdin.once("data", (line) => resolve("said " + String(line).trim())))
    }`),
      "workflows/w.yml": "steps: [{ action: nap }, { action: ask }]",
    })
    const { screen, type, ended } = onTerminal(p, "run", "w")
    await eventually(screen).toMatch(/… nap/)
    await eventually(screen).toContain("Execute query?")
    await sleep(700)
    expect(screen()).toMatch(/^✓ nap \S+ \w+\nExecute query\? update t set a = 1$/)
    type("y\n")
    expect((await ended).status).toBe(0)
    await eventually(screen).toMatch(/set a = 1 y\n✓ ask .*\nsaid y$/)
  },
)

it("a line that a tool leaves unfinished is not erased by the progress that follows", async () => {
  const { p } = await withModel(
    {
      "actions/t.js": js("() => void process.stdout.write('Half a line')"),
      "agents/a.yml": agent("tools: [t]"),
      "workflows/w.yml": "steps: [{ agent: a }]",
    },
    (body) => (toolResults(body).length > 0 ? sleep(700, "done") : calls(["t"])),
  )
  const { screen, ended } = onTerminal(p, "run", "w", "go")
  await ended
  await eventually(screen).toMatch(/Half a line✓ a .*\ndone$/)
})

describe("approval", () => {
  const asked = async () => {
    const p = project({
      ...nap,
      "actions/send.yml": sh('echo "$1" >> $DIR/log'),
      "workflows/w.yml":
        'steps: [{ parallel: [{ action: nap }, { action: send, with: ["to \\e[2K all"], approve: true }] }]',
    })
    const terminal = onTerminal(p, "run", "w", "--run-id", "r")
    await eventually(terminal.screen).toContain("Allow?")
    return { p, ...terminal }
  }

  it("shows exactly what will run, holds other output back, and runs it after a yes", async () => {
    const { p, screen, type, ended } = await asked()
    await sleep(1000)
    expect(screen()).toMatch(/^w wants to run action send with[^]*'to \\u001b\[2K all'\nAllow\? \[y\/N\]$/)
    type("y\r")
    expect([(await ended).status, p.lines("log").length]).toEqual([0, 1])
  })

  it.each([
    ["\r", 1],
    ["no\r", 1],
    ["\x03", 130],
  ])("runs nothing after %j", async (keys, status) => {
    const { p, type, ended } = await asked()
    type(keys)
    expect([(await ended).status, p.lines("log")]).toEqual([status, []])
  })
})
