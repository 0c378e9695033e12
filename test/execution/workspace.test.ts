/** What the six tools do. */
import { Effect } from "effect"
import { build } from "esbuild"
import { Features } from "featuresmith"
import { chmodSync, readdirSync, readFileSync, statSync, utimesSync, writeFileSync } from "node:fs"
import { describe, expect, it } from "vitest"
import { agent, withModel } from "../support/agents.ts"
import { calls, toolResults } from "../support/model-server.ts"
import { eventually, expectEnded, js, type Project, project } from "../support/project.ts"

const why = async (p: Project, name: string, input: object): Promise<string> =>
  (await p.fail(name, input)).message
const numbered = (count: number) => Array.from({ length: count }, (_, i) => `line ${i + 1}\n`).join("")

it("an agent finds, reads, edits and checks a file", async () => {
  const { p, requests } = await withModel(
    { "agents/a.yml": agent("tools: [Read, Glob, Grep, Edit, Write, Bash]"), "src/sum.js": "a - b\n" },
    [
      calls(
        ["Glob", { pattern: "**/*.js" }],
        ["Grep", { pattern: "a - b" }],
        ["Read", { file_path: "src/sum.js" }],
      ),
      calls(
        ["Edit", { file_path: "src/sum.js", old_string: "-", new_string: "+" }],
        ["Write", { file_path: "notes/done.md", content: "Fixed\n" }],
        ["Bash", { command: "cat src/sum.js notes/done.md" }],
      ),
      "done",
    ],
    "workspace: { allow: [Edit, Write, Bash] }",
  )
  await p.run("a", { prompt: "go" })
  expect(toolResults(requests[2])).toEqual([
    "src/sum.js",
    "src/sum.js",
    "     1\ta - b",
    "Edited src/sum.js in 1 place",
    "Created notes/done.md",
    "a + b\nFixed",
  ])
})

it("calls of one reply run in their order", async () => {
  const { p, requests } = await withModel(
    { "agents/a.yml": agent("tools: [Read, Write]") },
    [calls(["Write", { file_path: "a", content: "new" }], ["Read", { file_path: "a" }]), "done"],
    "workspace: { allow: [Write] }",
  )
  await p.run("a", { prompt: "go" })
  expect(toolResults(requests[1])).toEqual(["Created a", "     1\tnew"])
})

it("they have typed bindings, and work in a bundle", async () => {
  const p = project({
    "package.json": '{ "type": "module" }',
    "featuresmith.yml": "workspace: { folder: data }",
    "main.ts": `
      import { Effect } from "effect"
      import { Features } from "featuresmith"
      import { catalog } from "./features.embed.ts"
      import { actions } from "./features.gen.ts"
      const all: Effect.Effect<Array<string>, unknown, Features> = Effect.all([
        actions.Write({ file_path: "a.txt", content: "one" }),
        actions.Edit({ file_path: "a.txt", old_string: "one", new_string: "two" }).pipe(Effect.catchTag("Refused", Effect.die)),
        actions.Glob({ pattern: "*" }),
        actions.Grep({ pattern: "TWO", "-i": true }),
        actions.Bash({ command: "cat a.txt" }),
        Effect.map(Effect.flip(actions.Read({ file_path: "../app.mjs" })), ({ _tag }) => _tag),
      ])
      console.log((await Effect.runPromise(Effect.provide(all, Features.layer({ catalog })))).join("|"))`,
  }).link()
  await p.cli(["codegen", "--embed"])
  expect(await p.typeErrors()).toBe("")
  const image = project({ "data/.gitignore": ".*" })
  await build({
    entryPoints: [p.path("main.ts")],
    bundle: true,
    platform: "node",
    format: "esm",
    outfile: image.path("app.mjs"),
  })
  const { stdout, stderr } = await image.node(["app.mjs"])
  expect(stdout, stderr).toBe("Created a.txt|Edited a.txt in 1 place|a.txt|a.txt|two|JsError\n")
})

it("an embedded catalog keeps Write from the folders that it was made from", async () => {
  const p = project({
    "package.json": '{ "type": "module" }',
    "featuresmith.yml": "agentFolders: team\nskills: [know]",
  }).link()
  await p.cli(["codegen", "--embed"])
  const { catalog } = await import(p.path("features.embed.ts"))
  for (const file_path of ["team/a.md", "know/a/SKILL.md"]) {
    const { message } = await p.use(Effect.flip(Features.run("Write", { file_path, content: "" })), {
      catalog,
    })
    expect(message).toContain("never write")
  }
})

it("the workspace is the working directory, unless the config names another", async () => {
  const p = project({ "featuresmith.yml": "{}", "a/x.txt": "a", "b/x.txt": "b" })
  const read = async () => await p.cli(["run", "Read", "x.txt"], { cwd: "a" })
  expect((await read()).stdout).toBe("     1\ta\n")
  p.write({ "featuresmith.yml": "workspace: { folder: b }" })
  expect((await read()).stdout).toBe("     1\tb\n")
  p.write({ "featuresmith.yml": "workspace: { folder: c }" })
  expect((await read()).stderr).toContain("check workspace.folder")
})

it("a project's own feature of one of these names is the one that runs, and it does not ask", async () => {
  const { p, requests } = await withModel(
    {
      "agents/a.yml": agent("tools: [Write, Read]"),
      "actions/Write.js": js('() => "my action"'),
      "workflows/Read.yml": "steps: [{ action: Write }]",
    },
    [calls(["Write"], ["Read"]), "done"],
  )
  await p.run("a", { prompt: "go" })
  expect(toolResults(requests[1])).toEqual(["my action", "my action"])
})

it("an agent that does not list them cannot find or call them", async () => {
  const { p, requests } = await withModel(
    { "agents/a.yml": agent("tools: [run-agent]\ntoolSearch: true") },
    [
      calls(
        ["find-tools", { query: "Bash shell command" }],
        ["Bash", { command: "touch ran" }],
        ["run-agent", { name: "Bash", prompt: "touch ran" }],
      ),
      "done",
    ],
    "workspace: { allow: [Bash] }",
  )
  await p.run("a", { prompt: "go" })
  expect([toolResults(requests[1])[0], p.has("ran")]).toEqual([expect.not.stringContaining("Bash"), false])
})

describe("Read", () => {
  it("gives a part, and says how to go on", async () => {
    const p = project({ "a.txt": numbered(2500), empty: "" })
    expect(await p.run("Read", { file_path: p.path("a.txt"), offset: 9, limit: 2 })).toBe(
      "     9\tline 9\n    10\tline 10\n[Cut at line 10 of 2500; go on with offset 11]",
    )
    expect(await p.run("Read", { file_path: "a.txt" })).toMatch(/line 2000\n\[Cut at line 2000 of 2500/)
    expect(await p.run("Read", { file_path: "empty" })).toBe("[The file is empty]")
    expect(await why(p, "Read", { file_path: "a.txt", offset: 2501 })).toContain("ends at line 2500")
  })

  it("bounds long lines, and many of them", async () => {
    const text = await project({ "a.txt": `${"x".repeat(3000)}\n`.repeat(100) }).run("Read", {
      file_path: "a.txt",
    })
    expect([text.length < 51_000, text]).toEqual([
      true,
      expect.stringMatching(/1000 more characters\]\n\[Cut at line 24 /),
    ])
  })

  it("says what it cannot show", async () => {
    const p = project({
      "featuresmith.yml": "limits: { fileSize: 9000 }",
      big: "x".repeat(9001),
      "d/bin": Uint8Array.of(1, 0),
      latin: Uint8Array.of(0xe9),
    })
    expect(await why(p, "Read", { file_path: "big" })).toContain("limits.fileSize")
    expect(await why(p, "Read", { file_path: "d/bin" })).toContain("d/bin is not text")
    expect(await why(p, "Read", { file_path: "d" })).toContain("d is a folder")
    expect(await why(p, "Read", { file_path: "none" })).toContain("none does not exist")
    expect(await p.run("Read", { file_path: "latin" })).toContain("not UTF-8")
    expect(await p.run("Grep", { pattern: "xxx" })).toContain("not searched: 1")
  })
})

describe("Glob", () => {
  const names = async (p: Project, pattern: string, path?: string) =>
    (await p.run("Glob", { pattern, ...(path && { path }) })).split("\n").sort()

  it("matches from the folder, the newest first", async () => {
    const p = project({
      "a.ts": "",
      "b.md": "",
      "src/c.ts": "",
      "src/d/e.tsx": "",
      ".github/f.yml": "",
      "app/[id]/g.ts": "",
    })
    utimesSync(p.path("a.ts"), 1, 1)
    expect(await p.run("Glob", { pattern: "*.{ts,md}" })).toBe("b.md\na.ts")
    expect(await names(p, "src/**/*.{ts,tsx}")).toEqual(["src/c.ts", "src/d/e.tsx"])
    for (const [pattern, path] of [
      ["*.ts", "src"],
      ["./src/*.ts"],
      [p.path("src/*.ts")],
      ["src/c.ts"],
      ["src/"],
      ["../c.*", "src/d"],
      ["{src,x}/c.ts"],
    ])
      expect(await names(p, pattern!, path), pattern).toEqual(["src/c.ts"])
    expect(await names(p, "**/*.yml")).toEqual([".github/f.yml"])
    for (const pattern of ["app/[id]/*.ts", "app/\\[id\\]/*.ts", "app/\\[id\\]/g.ts"])
      expect(await names(p, pattern), pattern).toEqual(["app/[id]/g.ts"])
    expect(await names(p, "none/*")).toEqual(["[No files match]"])
  })

  it("leaves out what git ignores, unless that is the folder asked for", async () => {
    const files = [
      "a.log",
      "keep.log",
      "A.LOG",
      "top",
      "sub/top",
      "sub/b.log",
      "sub/c.tmp",
      "c.tmp",
      "out/x",
      "out/y.log",
      "sub/out/x",
      "sub/out/y.tmp",
      "local",
      "node_modules/m/i",
    ]
    const p = project({
      ".gitignore": "*.log\r\n!keep.log\n/top\nout/\n",
      "sub/.gitignore": "!b.log\n*.tmp\n!out/\n",
      ".git/info/exclude": "local",
      ...Object.fromEntries(files.map((name) => [name, "needle"])),
    })
    const kept = ["A.LOG", "c.tmp", "keep.log", "sub/b.log", "sub/out/x", "sub/top"]
    expect(await names(p, "**")).toEqual([".gitignore", ...kept, "sub/.gitignore"].sort())
    expect((await p.run("Grep", { pattern: "needle" })).split("\n")).toEqual(kept)
    expect([await names(p, "out/*"), await names(p, "**", "node_modules")]).toEqual([
      ["out/x", "out/y.log"],
      ["node_modules/m/i"],
    ])
    p.write({ "featuresmith.yml": "workspace: { folder: sub/out }" })
    expect(await names(p, "**")).toEqual(["x"])
  })

  it("says when there are more", async () => {
    const p = project(Object.fromEntries(Array.from({ length: 600 }, (_, i) => [`f${i}.txt`, ""])))
    expect(await p.run("Glob", { pattern: "*.txt" })).toMatch(/^(f\d+\.txt\n){200}\[Cut at 200 of 600 files/)
  })
})

describe("Grep", () => {
  const files = { "a.ts": "one\r\nTwo {\r\nthree\r\n", "lib/b.py": "two\nx\ny\nz\ntwo\n", "c.bin": "two\0" }

  it.each<[object, string]>([
    [{ pattern: "two" }, "lib/b.py"],
    [{ pattern: "two", "-i": true, output_mode: "count" }, "a.ts:1\nlib/b.py:2"],
    [{ pattern: "(?i)two", glob: "*.py" }, "lib/b.py"],
    [{ pattern: "o", glob: "!*.py" }, "a.ts"],
    [{ pattern: "o", glob: "lib/*.py", path: "lib" }, "lib/b.py"],
    [{ pattern: "o", glob: "*.ts,*.py" }, "a.ts\nlib/b.py"],
    [{ pattern: "o", glob: "*.{ts,py} !b.*" }, "a.ts"],
    [{ pattern: "\\Atwo\\z", output_mode: "count" }, "lib/b.py:2"],
    [{ pattern: "\\Atwo", output_mode: "count", multiline: true }, "lib/b.py:1"],
    [{ pattern: "o", type: "typescript" }, "a.ts"],
    [{ pattern: "^\\p{Lu}", output_mode: "content" }, "a.ts:2:Two {"],
    [{ pattern: "o {$", output_mode: "content", "-n": false, path: "a.ts" }, "a.ts:Two {"],
    [
      { pattern: "two", output_mode: "content", "-C": 1 },
      "lib/b.py:1:two\nlib/b.py-2-x\n--\nlib/b.py-4-z\nlib/b.py:5:two",
    ],
    [{ pattern: "x|y", output_mode: "content", "-A": 1 }, "lib/b.py:2:x\nlib/b.py:3:y\nlib/b.py-4-z"],
    [{ pattern: "\\{.three", output_mode: "content", multiline: true }, "a.ts:2:Two {\na.ts:3:three"],
    [
      { pattern: ".", output_mode: "content", offset: 2, head_limit: 2 },
      "a.ts:3:three\nlib/b.py:1:two\n[Cut after 4 lines; narrow the search, or go on with offset 4]",
    ],
    [{ pattern: "absent" }, "[No matches]"],
  ])("%j", async (input, result) => expect(await project(files).run("Grep", input)).toBe(result))

  it("takes an absolute glob, within the workspace", async () => {
    const p = project(files)
    expect(await p.run("Grep", { pattern: "o", glob: p.path("lib/*.py") })).toBe("lib/b.py")
    expect(await why(p, "Grep", { pattern: "o", glob: p.path("../*.py") })).toContain("outside the workspace")
  })

  it("refuses a pattern that is wrong, or that would never end", async () => {
    const p = project({ "a.txt": `${"a".repeat(100)}!`, [`${"a".repeat(200)}`]: "" })
    expect(await why(p, "Grep", { pattern: "(" })).toContain("Invalid regular expression")
    expect(await why(p, "Grep", { pattern: "[[:alpha:]]" })).toContain("POSIX")
    expect(await why(p, "Grep", { pattern: "a\\h" })).toContain("do not know")
    expect(await p.write({ "b.txt": "aa" }).run("Grep", { pattern: "^(a+)+$" })).toMatch(
      /^b.txt\n.*too slow there: a.txt/,
    )
    expect(await why(p, "Glob", { pattern: `${"*a".repeat(20)}b` })).toContain("simplify it")
  })
})

describe("Edit and Write", () => {
  const edit = (old_string: string, new_string: string, more = {}) => ({
    file_path: "a",
    old_string,
    new_string,
    ...more,
  })

  it.each<[string, string, object, string]>([
    ["takes $& as text", "a b", edit("b", "$& $1 $$"), "a $& $1 $$"],
    ["replaces all", "a b a", edit("a", "", { replace_all: true }), " b "],
    ["keeps a BOM and CRLF", "\uFEFFa\r\nb\r\nc", edit("a\nb", "x\ny\nz"), "\uFEFFx\r\ny\r\nz\r\nc"],
    ["takes CRLF in its input", "a\r\nb\r\n", edit("a\r\n", "x\r\ny\r\n"), "x\r\ny\r\nb\r\n"],
    [
      "keeps mixed line ends",
      "a\r\nb\na\nc\r\n",
      edit("a", "x\ny", { replace_all: true }),
      "x\r\ny\r\nb\nx\ny\nc\r\n",
    ],
  ])("Edit %s", async (_, before, input, after) => {
    const p = project({ a: Buffer.from(before) })
    await p.run("Edit", input)
    expect(p.read("a")).toBe(after)
  })

  it.each<[string, string | Uint8Array, object]>([
    ["is not in a", "abc", edit("x", "y")],
    ["is in a 2 times", "x x", edit("x", "y")],
    ["is in a 2 times", "xxx", edit("xx", "y")],
    ["is empty", "x", edit("", "y")],
    ["are the same", "x", edit("x", "x")],
    ["not text in UTF-8", Uint8Array.of(0x78, 0xe9), edit("x", "y")],
    ["half a surrogate pair", "😀", edit("\ud83d", "y")],
  ])("Edit refuses: %s", async (words, content, input) => {
    const p = project({ a: content })
    expect(await why(p, "Edit", input)).toContain(words)
    expect(readFileSync(p.path("a"))).toEqual(Buffer.from(content))
  })

  it("keeps the mode, and leaves nothing beside the file", async () => {
    const p = project({ "d/a": "x" })
    chmodSync(p.path("d/a"), 0o777)
    await p.run("Edit", edit("x", "y", { file_path: "d/a" }))
    expect(await p.run("Write", { file_path: "d/a", content: "" })).toBe("Replaced d/a")
    expect([statSync(p.path("d/a")).mode & 0o777, readdirSync(p.path("d")), p.read("d/a")]).toEqual([
      0o777,
      ["a"],
      "",
    ])
    expect(await why(p, "Write", { file_path: "d/a/b/c", content: "" })).toContain("d/a is not a folder")
  })

  it("does not write a mask over the secret that it stands for", async () => {
    const p = project({ a: "url: postgres://me:hunter2@db/x\n" })
    const content = (await p.run("Read", { file_path: "a" })).split("\t")[1]
    expect(await why(p, "Write", { file_path: "a", content })).toContain("holds a secret")
  })

  it("does not let a model copy a mask into another file", async () => {
    const { p, requests } = await withModel(
      { "agents/a.yml": agent("tools: [Write]") },
      [calls(["Write", { file_path: "b", content: "postgres://me:<redacted>@db/x" }]), "done"],
      "workspace: { allow: [Write] }",
    )
    await p.run("a", { prompt: "go" })
    expect([toolResults(requests[1]), p.has("b")]).toEqual([
      [expect.stringContaining("stands for a secret")],
      false,
    ])
  })

  it("does not write over a change that the model has not seen, also after a resume", async () => {
    const write = (content: string) => calls(["Write", { file_path: "a", content }])
    const read = calls(["Read", { file_path: "./a" }])
    const { p, requests } = await withModel({ "agents/a.yml": agent("tools: [Read, Write]"), a: "old\n" }, [
      read,
      write("blind"),
      read,
      write("informed"),
      write("again"),
      "done",
    ])
    await p.cli(["run", "a", "go", "--run-id", "r"])
    await p.write({ a: "old\ntheirs\n" }).cli(["runs", "resume", "r", "--yes"])
    expect(toolResults(requests.at(-1)).slice(1)).toEqual([
      expect.stringContaining("has changed since"),
      expect.stringContaining("theirs"),
      "Replaced a",
      "Replaced a",
    ])
  })

  it.each([
    ["Read, Write", "theirs", "you have not read it"],
    ["Write", "mine", "Replaced a"],
  ])("with the tools %s, a file that was never read ends as %s", async (tools, content, result) => {
    const { p, requests } = await withModel({ "agents/a.yml": agent(`tools: [${tools}]`), a: "theirs" }, [
      calls(["Write", { file_path: "a", content: "mine" }]),
      "done",
    ])
    await p.cli(["run", "a", "go", "--yes"])
    expect([p.read("a"), ...toolResults(requests[1])]).toEqual([content, expect.stringContaining(result)])
  })

  it.each(["x".repeat(3000), "postgres://u:hunter2@h/db"])(
    "keeps what Read could not show (%#)",
    async (a) => {
      const { p, requests } = await withModel({ "agents/a.yml": agent("tools: [Read, Write]"), a }, [
        calls(["Read", { file_path: "a" }]),
        calls(["Write", { file_path: "a", content: "mine" }]),
        "done",
      ])
      await p.cli(["run", "a", "go", "--yes"])
      expect([p.read("a"), toolResults(requests[2])[1]]).toEqual([a, expect.stringContaining("use Edit")])
    },
  )

  it("replaces a file that was read in pages only once all of them are current", async () => {
    const read = (offset: number) => calls(["Read", { file_path: "a", offset, limit: 2 }])
    const write = calls(["Write", { file_path: "a", content: "mine" }])
    const script = [read(1), write, read(3), write, read(1), write, "done"]
    const { p, requests } = await withModel(
      { "agents/a.yml": agent("tools: [Read, Write]"), a: "1\n2\n3\n" },
      (body) => {
        const turn = toolResults(body).length
        if (turn === 3) p.write({ a: "theirs\n2\n3\n" })
        return script[turn]!
      },
    )
    await p.cli(["run", "a", "go", "--yes"])
    expect(toolResults(requests.at(-1)).filter((_, i) => i % 2)).toEqual([
      expect.stringContaining("not read it from line 3"),
      expect.stringContaining("has changed since"),
      "Replaced a",
    ])
  })

  it("loses none of the edits that several processes make at once", async () => {
    const p = project({
      "workflows/w.yml": `
        tool: { arguments: { marks: { type: array, required: true } } }
        steps: [{ action: Edit, each: "{input.marks}", concurrency: 8, with: { file_path: a, old_string: "<{item}>", new_string: "" } }]`,
    })
    const marks = ["a", "b", "c"].map((name) => Array.from({ length: 60 }, (_, i) => name + i))
    writeFileSync(
      p.path("a"),
      marks
        .flat()
        .map((mark) => `<${mark}>`)
        .join(""),
    )
    const ended = await Promise.all(marks.map((some) => p.cli(["run", "w", JSON.stringify(some)])))
    expect([ended.map(({ status, stderr }) => status && stderr), p.read("a")]).toEqual([[0, 0, 0], ""])
  })
})

describe("Bash", () => {
  it("runs in the workspace with no input, and fails with what it printed", async () => {
    const p = project({ "featuresmith.yml": "workspace: { folder: w }", "w/a": "" })
    expect(await p.run("Bash", { command: "cat; pwd" })).toBe(p.path("w"))
    expect(await why(p, "Bash", { command: "echo said; echo warned >&2; exit 3" })).toMatch(
      /exited with code 3:\n(said\nwarned|warned\nsaid)$/,
    )
    expect(await why(p, "Bash", { command: "true", timeout: 600_001 })).toContain("limits.commandMillis")
  })

  it("keeps the start and the end of a long output", async () => {
    const text = await project().run("Bash", { command: "seq 100000" })
    expect([text.length < 51_000, text]).toEqual([
      true,
      expect.stringMatching(/^1\n2\n.*\[Cut: \d+ characters.*\n100000$/s),
    ])
  })

  it("ends all that it started: when it is done, at its time limit, and with the run", async () => {
    const p = project()
    const background = "sleep 600 >/dev/null 2>&1 & echo $! >> pids"
    await p.run("Bash", { command: background })
    if (process.platform === "linux")
      await p.run("Bash", { command: `set -m; ${background.replace("pids", "jobs")}` })
    expect(await why(p, "Bash", { command: `${background}; echo so far; wait`, timeout: 1500 })).toMatch(
      /stopped after 1500 ms:\nso far/,
    )
    const started = Effect.promise(() => eventually(() => p.lines("pids").length).toBe(3))
    await p.use(Effect.race(Features.run("Bash", { command: `${background}; wait` }), started))
    await expectEnded([...p.lines("pids"), ...p.lines("jobs")])
  })

  it("inherits no secret that the config, an MCP server or the .env names", async () => {
    const p = project({
      "featuresmith.yml": `
        backends:
          a: { url: "http://localhost:1/v1", apiKey: $FIRST, headers: { x-team: "team \${SECOND}" } }
          b: { provider: bedrock }`,
      ".env": "FROM_FILE=hidden\nDB_PASSWORD=Canary-0123456789",
      ".mcp.json":
        '{ "mcpServers": { "s": { "command": "s", "env": { "T": "${THIRD}", "H": "${HOME}" } } } }',
      "agents/a.yml": agent("mcp: { s: { command: s, env: { T: $FOURTH } } }"),
    })
    const hidden = [
      "SECOND",
      "THIRD",
      "FOURTH",
      "OPENAI_API_KEY",
      "AWS_SECRET_ACCESS_KEY",
      "FEATURESMITH_MCP_TOKEN",
    ]
    const env = {
      ...Object.fromEntries(hidden.map((name) => [name, "hidden"])),
      FIRST: "sk-Key-0123456789",
      COPY: "Bearer sk-Key-0123456789",
      PLAIN: "shown",
      HOME: p.dir,
    }
    const command = `echo $FIRST $COPY $FROM_FILE ${hidden.map((name) => `$${name}`).join(" ")} $PLAIN $HOME; tail -n 1 .env`
    expect((await p.cli(["run", "Bash", command], { env })).stdout).toBe(
      `shown ${p.dir}\nDB_PASSWORD=<redacted>\n`,
    )
  })
})

describe("a glob", () => {
  const names = [
    "app/(auth)/in/page.tsx",
    "app/auth/x.tsx",
    "app/[...slug]/a.js",
    "app/[[...all]]/b.js",
    "r/report (1).txt",
    "r/v1.txt",
    "r/v2.txt",
    "r/v10.txt",
    "r/v11.txt",
    "lib/test/t.ts",
    "lib/u.ts",
  ]
  const files = Object.fromEntries(names.map((name) => [name, "word"]))

  it.each([
    ["app/(auth)/**/*.tsx", [0]],
    ["app/\\(auth\\)/**", [0]],
    ["**/(auth)/in/*", [0]],
    ["app/(auth)/in/page.tsx", [0]],
    ["app/[...slug]/*", [2]],
    ["**/[[...all]]/*", [3]],
    ["r/*(1).txt", [4]],
    ["r/report (1).txt", [4]],
    ["r/v{1..10}.txt", [5, 6, 7]],
    ["app/**/*.(tsx|ts)", [0, 1]],
    ["**/*.ts?(x)", [0, 1, 9, 10]],
    ["r/", [4, 5, 6, 7, 8]],
  ])("%s means the same to Glob and Grep", async (pattern, wanted) => {
    const p = project(files)
    const found = [await p.run("Glob", { pattern }), await p.run("Grep", { pattern: "word", glob: pattern })]
    expect(found.map((text) => text.split("\n").sort())).toEqual(
      Array(2).fill(wanted.map((i) => names[i]!).sort()),
    )
  })

  it("may be one of a list that also has a bare name", async () => {
    const p = project({ "a.ts": "word", Makefile: "word", other: "word" })
    expect(await p.run("Grep", { pattern: "word", glob: "*.ts,Makefile" })).toBe("Makefile\na.ts")
  })

  it.each(["!test", "!test/", "!lib/test"])("%s leaves a folder out", async (glob) => {
    expect(await project(files).run("Grep", { pattern: "word", glob: `*.ts,${glob}` })).toBe("lib/u.ts")
  })
})

it("Grep finds no blank line after the last, and takes a lone CR for a character", async () => {
  const p = project({ a: "prog\rress\nb\n" })
  expect([
    await p.run("Grep", { pattern: "^$", multiline: true }),
    await p.run("Grep", { pattern: "prog.*ress" }),
  ]).toEqual(["[No matches]", "a"])
})
