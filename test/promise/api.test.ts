import * as api from "featuresmith/promise"
import { describe, expect, it, onTestFinished, vi } from "vitest"
import { calls, delta, modelServer, says, status } from "../support/model-server.ts"
import { type Files, js, project, python } from "../support/project.ts"

const open = async (files: Files) => {
  const p = project(files)
  const before = process.cwd()
  process.chdir(p.dir)
  onTestFinished(() => process.chdir(before))
  await api.updateAllFeatures([p.path("features")])
  return p
}

const features = {
  "agents/poet.yml":
    'tool: { description: Rhymes, arguments: { topic: { description: About what } } }\nprompt: "{prompt} {mood}"\ncategory: art\nvariables: { optional: { mood: { description: How } } }\ntools: [shout]',
  "actions/shout.js": js(
    "([text], options) => `${text.toUpperCase()}${options.suffix ?? ''}${options.isToolCall ? '!' : ''}`",
    "description: Shouts\narguments: { text: { required: true } }",
  ),
  "actions/cat.yml": "args: [cat]",
  "actions/lines.py": python("print('a\\n\\nb'); sys.exit(len(sys.argv) - 1)"),
  "adaptaters/wrap.ts": "export const action = ([text]: [string]) => ({ text })",
  "cmds/hello.js": "export const runCmd = ([name]) => `hello ${name}`",
  "workflows/flow.yml": "steps: [{ action: cat }, { action: shout }, { adaptater: wrap }]",
  "skills/s/SKILL.md": "---\nname: S\ndescription: D\n---\nB",
  "note.txt": "note\n",
}

describe("discovery through the Promise API", () => {
  it("looks features up, and describes them", async () => {
    const p = await open(features)
    const at = (path: string) => p.path("features", path)
    expect(api.getFeatureSpec("cat", "action")).toEqual({
      found: true,
      path: at("actions/cat.yml"),
      ext: "yml",
    })
    expect(api.getFeatureSpec("absent", "agent")).toEqual({ found: false, path: "", ext: "yml" })
    expect(api.readFeaturesDirs([at("")])).toMatchObject({
      cmd: [{ name: "hello", path: at("cmds"), ext: "js" }],
      skill: [{ path: at("skills/s/SKILL.md") }],
    })
    expect(api._readSkills(at("skills"))).toEqual([
      { name: "s", path: at("skills/s/SKILL.md"), info: { name: "S", description: "D" } },
    ])
    expect(await api.fs.readWorkflow("flow")).toEqual({
      found: true,
      workflow: [
        { name: "cat", type: "action" },
        { name: "shout", type: "action" },
        { name: "wrap", type: "adaptater" },
      ],
    })
    expect(await (await api.readUserCmd("hello", at("cmds"))).userCmd?.run(["you"])).toBe("hello you")
    expect(JSON.parse(api.extractToolDoc("shout", "js", at("actions")).toolDoc)).toMatchObject({
      name: "shout",
      arguments: { text: { required: true } },
    })
    expect(api.extractToolDoc("cat", "yml", at("actions"))).toEqual({ found: false, toolDoc: "" })
    expect(api.extractAgentToolDocAndVariables("poet", "yml", at("agents"))).toMatchObject({
      variables: { required: {}, optional: { mood: { description: "How" } } },
      type: null,
      category: "art",
    })
  })

  it("takes a new catalog, with new code, from each update", async () => {
    const p = await open({ "actions/a.js": js("() => 1"), "loose/b.js": js("() => 'listed'") })
    expect(await api.executeAction("a")).toBe(1)
    p.write({ "actions/a.js": js("() => 2") })
    const listed = { action: [{ name: "b", path: p.path("loose"), ext: "js" }] }
    await api.updateAllFeatures([p.path("features")], listed)
    expect([await api.executeAction("a"), await api.executeAction("b")]).toEqual([2, "listed"])
    await api.updateFeatures(listed)
    await api.updateAliases(listed)
    expect(p.sql("SELECT name FROM aliases WHERE name IN ('a', 'b')")).toEqual([{ name: "b" }])
  })
})

describe("execution through the Promise API", () => {
  it("runs each kind, passing unknown options to scripts", async () => {
    const p = await open(features)
    expect(await api.executeAction("shout", { text: "a", undeclared: 1 }, { suffix: "?" })).toBe("A?")
    expect(await api.executeAdaptater("wrap", ["x"], {})).toEqual({ text: "x" })
    expect(await api.executeWorkflow("flow", ["note.txt"], {})).toEqual({ text: "NOTE" })
    expect(await api.systemAction(p.path("features/actions/cat.yml"))(["note.txt"], {})).toBe("note")
    expect(await api.execute("cat", ["../note.txt"], "features")).toBe("note\n")
    expect(await api.createJsAction(([a]: Array<number>) => a! + 1)([1], {})).toBe(2)
    const heard: Array<string> = []
    expect(
      await api.runPyScript(undefined, "python3", "features/actions/lines.py", [], (line) =>
        heard.push(line),
      ),
    ).toEqual({ data: ["a", "", "b"] })
    expect([
      heard.length,
      (await api.runPyScript(undefined, "python3", "features/actions/lines.py", ["x"])).error?.message,
    ]).toEqual([3, expect.stringContaining("python error:")])
    expect(
      ["<a> x </a>", "no tags"].map((text) => api.utils.extractBetweenTags(text, "<a>", "</a>")),
    ).toEqual(["x", "no tags"])
  })

  it("words its errors as Agent Smith does", async () => {
    await open({
      ...features,
      "actions/boom.js": js("() => { throw new Error('kaput') }"),
      "workflows/bad.yml": "steps: [{ adaptater: prequery }, { action: boom }]",
    })
    const messageOf = (promise: Promise<unknown>) => promise.catch((error) => error.message)
    expect(await messageOf(api.executeAction("nonexistent", [], {}))).toBe(
      "Action nonexistent not found at undefined",
    )
    expect(await messageOf(api.executeAction("boom", ["x"], {}))).toBe(
      'executing js action:Error: kaput. Args: ["x"]',
    )
    expect(await messageOf(api.executeAction("lines", ["x"], {}))).toMatch(/^python error: /)
    await expect(api.executeWorkflow("bad", [], {})).rejects.toMatchObject({
      _tag: "StepError",
      message: expect.stringMatching(/^workflow task 2: .*kaput/),
    })
  })

  it("calls an agent's callbacks in order", async () => {
    const server = await modelServer([
      [delta({ reasoning_content: "hm" }), ...calls(["shout", { text: "a" }])],
      says("ok"),
      status(400),
    ])
    await open({
      ...features,
      ...server.config(),
      "agents/poet.yml": features["agents/poet.yml"].replace("[shout]", "[shout?]"),
    })
    const heard: Array<string> = []
    const names =
      "TurnStart StartEmit StartThinking ThinkingToken EndThinking ToolCallToken ToolCallInProgress EndEmit Think ToolsTurnStart ToolCall ConfirmToolUsage ToolCallEnd ToolsTurnEnd TurnEnd TurnStart StartEmit Token EndEmit Assistant TurnEnd".split(
        " ",
      )
    const callbacks = Object.fromEntries(
      [...names, "Error"].map((name) => [
        `on${name}`,
        (...args: Array<unknown>) =>
          heard.push(`${name} ${String(args.findLast((arg) => typeof arg === "string"))}`) > 0,
      ]),
    )
    const executor = await api.useAgentExecutor(
      "poet",
      { prompt: "Rain", mood: "sad" },
      { ...callbacks, model: "m", temperature: 0.7 },
    )
    expect([executor.vars, executor.settings.model]).toEqual([{ mood: "sad" }, "m"])
    expect(await executor.execute()).toMatchObject({
      text: "ok",
      history: [{ user: "Rain sad" }, { tools: [{ response: "A!" }] }, {}],
    })
    expect(heard).toEqual(names.map((name) => `${name} poet`))
    expect(server.requests[0]).toMatchObject({ model: "m", temperature: 0.7 })
    await expect(api.executeAgent("poet", ["x"], callbacks)).rejects.toMatchObject({ status: 400 })
    expect(heard.at(-1)).toBe("Error poet")
  })

  it("rejects, and leaves no unhandled error, when a callback throws", async () => {
    await open({ ...features, ...(await modelServer(["ok"])).config() })
    const onToken = () => {
      throw new Error("from the callback")
    }
    await expect(api.executeAgent("poet", ["x"], { onToken })).rejects.toThrow("from the callback")
  })

  it("is silent unless verbose", async () => {
    await open(features)
    const logged = vi.spyOn(console, "error").mockImplementation(() => {})
    await api.executeWorkflow("flow", ["note.txt"], {})
    await api.executeWorkflow("flow", ["note.txt"], { verbose: true })
    expect(logged.mock.calls.flat()).toEqual(
      ["1 (cat)", "2 (shout)", "3 (wrap)"].map((step) => `[flow] step ${step} done`),
    )
    logged.mockRestore()
  })
})
