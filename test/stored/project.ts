/** The project whose runs are pinned in `format-1/`. Stored keys depend on these texts, so they never change. */
import { type Answer, calls, delta, says, toolResults } from "../support/model-server.ts"
import { js, python, sh } from "../support/project.ts"

const log = (text: string) => `fs.appendFileSync("log", ${text} + "\\n")`

export const files = {
  "package.json": '{ "type": "module" }',
  "actions/charge.js": js(
    `({ amount }, { variables }) => { ${log('"charge " + amount')}; variables.paid = amount; return { receipt: "r" + amount, at: new Date(0) } }`,
    "description: Charges\narguments: { amount: { type: integer, required: true }, currency: { default: EUR } }",
  ),
  "actions/pack.py": python('open("log", "a").write(f"pack {sys.argv[1]}\\n"); print(sys.argv[1])'),
  "actions/note.yml": sh('echo "note $1" >> log; echo "$1"', "tool: { arguments: { text: {} } }"),
  "actions/ship.js": js(
    `({ what }, { variables }) => { ${log('"ship " + what')}; return "shipped " + what + " for " + variables.paid }`,
    "description: Ships\narguments: { what: { required: true } }",
  ),
  "actions/flaky.js": js(
    `([name], { idempotencyKey }) => {
      ${log('"flaky " + name')}
      fs.appendFileSync("keys-" + name, idempotencyKey + "\\n")
      if (fs.existsSync("kill-" + name)) process.kill(process.pid, "SIGKILL")
      if (fs.existsSync("fail-" + name)) throw new Error("told to fail")
      return name
    }`,
  ),
  "actions/relay.js":
    'import { executeAction } from "@agent-smith/core"\nexport const action = async ([text]) => executeAction("note", [text + "!"])',
  "agents/clerk.yml": `
    prompt: "{prompt} ({tone})"
    template: { system: Be brief }
    shots: [{ user: Hi, assistant: Hello }]
    variables: { optional: { tone: { default: plain } } }
    inferParams: { temperature: 0 }
    tools: [charge, ship?]`,
  "agents/echo.yml": 'prompt: "{prompt}"',
  "workflows/inner.yml": "steps: [{ action: note }, { action: relay }]",
  "workflows/order.yml": `
    steps:
      - { id: paid, action: charge, with: { amount: "{input.amount}" }, approve: true }
      - parallel:
          - { id: packed, action: pack, each: [a, b, a], concurrency: 2 }
          - { workflow: inner, with: [inner] }
      - { id: said, agent: echo, with: { prompt: "{paid.receipt}" } }
      - action: note
      - { action: ship, with: { what: "{packed} {said}" }, approve: true }`,
  "workflows/talk.yml": "steps: [{ action: note }, { agent: clerk, approve: true }]",
  "workflows/risky.yml": `
    steps:
      - { action: charge, with: { amount: 3 } }
      - { action: flaky, each: [ok, "{input.name}"] }`,
  "skills/bisect/SKILL.md": "---\ndescription: Find a bad commit\nconfidence: low\n---\nUse git bisect.",
  "node_modules/pack/features/skills/packed/SKILL.md": "---\ndescription: From a plugin\n---\nBody",
  "program.mjs": `
    import { Effect } from "effect"
    import { Features } from "featuresmith"
    const program = Effect.gen(function* () {
      const first = yield* Features.run("echo", { prompt: "one" }, { model: "small" })
      const second = yield* Features.run("echo", { prompt: "two" }, { history: first.history })
      const paid = yield* Features.run("flaky", ["card"]).pipe(
        Effect.catchTag("JsError", () => Features.run("flaky", ["invoice"])),
      )
      yield* Features.run("note", ["same"])
      yield* Features.run("note", ["same"])
      const last = yield* Features.run("clerk", { prompt: paid }, { history: second.history })
      return last.text
    })
    const outcome = await program.pipe(
      Features.durable("code"),
      Effect.catch((error) => Effect.succeed(error._tag + ": " + error.message)),
      Effect.provide(Features.layer()),
      Effect.runPromise,
    )
    console.log(outcome)`,
}

export const config = "plugins: [pack]"

/** The clerk charges, thinks, ships and reports. Any other agent repeats what it was told. */
export const answer = (body: any): Answer => {
  if (body.tools === undefined) return `heard ${body.messages.at(-1).content}`
  const results = toolResults(body)
  if (results.length === 0) return calls(["charge", { amount: "9" }], ["absent"])
  if (results.length === 2) return [delta({ reasoning: "hm" }), ...calls(["ship", { what: "box" }])]
  return says(`${results.at(-1)} after ${body.messages.length} messages`)
}
