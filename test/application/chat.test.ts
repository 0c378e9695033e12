/** The AI SDK's own chat client, as `useChat` wraps it, against the ticket example. */
import {
  AbstractChat,
  type ChatState,
  DefaultChatTransport,
  getToolName,
  isToolUIPart,
  type UIMessage,
} from "ai"
import { DatabaseSync } from "node:sqlite"
import { expect, it, onTestFinished } from "vitest"
import { type Answer, calls, delta, modelServer, status } from "../support/model-server.ts"
import { eventually } from "../support/project.ts"
import { ticketProject } from "../support/tickets.ts"

const stateOf = (messages: Array<UIMessage>): ChatState<UIMessage> => ({
  status: "ready",
  error: undefined,
  messages,
  pushMessage(message) {
    this.messages = [...this.messages, structuredClone(message)]
  },
  popMessage() {
    this.messages = this.messages.slice(0, -1)
  },
  replaceMessage(index, message) {
    this.messages = this.messages.with(index, structuredClone(message))
  },
  snapshot: (thing) => structuredClone(thing),
})

class Page extends AbstractChat<UIMessage> {
  say = (text: string) => this.sendMessage({ text })

  /** Answers the oldest open request, and sends that. */
  async answer(approved: boolean, reason?: string) {
    const { approval } = this.messages
      .flatMap(({ parts }) => parts.filter(isToolUIPart))
      .find(({ state }) => state === "approval-requested")!
    await this.addToolApprovalResponse({ id: approval!.id, approved, ...(reason && { reason }) })
    await this.sendMessage()
  }

  /** Each message as its texts and its tools' states, and then the error if there is one. */
  get shown() {
    const messages = this.messages.map(({ parts }) =>
      parts.flatMap((part) => {
        if (isToolUIPart(part)) return `${getToolName(part)}: ${part.state}`
        return part.type === "text" ? part.text : []
      }),
    )
    return [...messages, ...(this.error ? [this.error.message] : [])].filter(({ length }) => length > 0)
  }
}

/** It refunds each order that the user names, repeats the tools' words, and otherwise recites what the user has said. */
const assistant = ({ messages }: any): Answer => {
  const last = messages.at(-1)
  if (last.role === "tool") return `Result: ${last.content}`
  const ids: Array<string> = last.content.match(/\d/g) ?? []
  if (ids.length > 0)
    return [
      delta({ content: "One moment." }),
      ...calls(...ids.map((id): [string, unknown] => ["refund-order", { id: Number(id) }])),
    ]
  const said = messages.filter(({ role }: any) => role === "user").map(({ content }: any) => content)
  return `You said: ${said.join(" | ")}`
}

const shop = async (script: (body: any) => Answer | Promise<Answer> = assistant, files = {}) => {
  const model = await modelServer(script)
  const p = ticketProject().write(files)
  const env = { PORT: "0", MODEL_URL: model.url, MODEL_KEY: "sk-Canary-0123456789" }
  const start = async () => {
    const running = p.spawn(process.execPath, ["src/main.ts"], { env })
    await eventually(() => running.output.stdout + running.output.stderr).toMatch(/Listening on/)
    return { ...running, url: /http:\/\/[\d.:]+/.exec(running.output.stdout)![0] }
  }
  let server = await start()

  // The store ignores a second refund of an order, which would hide one. This sees every attempt.
  const store = new DatabaseSync(p.path("tickets.db"), { timeout: 5000 })
  onTestFinished(() => store.close())
  store.exec(`CREATE TABLE attempts (id INTEGER);
    CREATE TRIGGER counted BEFORE INSERT ON refunds BEGIN INSERT INTO attempts VALUES (NEW.id); END`)

  /** Every response, as it was sent. */
  const wire: Array<Promise<string>> = []
  const post = async (email: string, init?: RequestInit) => {
    const response = await fetch(`${server.url}/chat/${email}`, { method: "POST", ...init })
    wire.push(response.clone().text().catch(String))
    return response
  }
  /** With `from`, it is a second tab that shows what that one does. */
  const open = (from?: Page, email = "first@example.com") =>
    new Page({
      id: "chat-1",
      state: stateOf(structuredClone(from?.messages ?? [])),
      transport: new DefaultChatTransport({ fetch: (_, init) => post(email, init) }),
    })
  return {
    model,
    open,
    post,
    wire: async () => (await Promise.all(wire)).join(""),
    log: () => server.output.stdout + server.output.stderr,
    refunds: () =>
      store
        .prepare("SELECT id FROM attempts")
        .all()
        .map(({ id }) => id),
    restart: async () => {
      server.child.kill("SIGKILL")
      await server.ended
      server = await start()
    },
  }
}

const asked = [["Refund 2"], ["One moment.", "refund-order: approval-requested"]]
const refunded = [
  ["Refund 2"],
  ["One moment.", "refund-order: output-available", "Result: Order 2 is refunded"],
]

it("keeps a chat, and its request for approval, across a restart", async () => {
  const { open, restart, refunds, model } = await shop()
  const page = open()
  const greeted = [["Hello"], ["You said: Hello"]]
  await page.say("Hello")
  await page.say("Refund 2")
  expect([page.shown, refunds()]).toEqual([[...greeted, ...asked], []])
  expect(page.lastMessage!.parts.at(-1)).toMatchObject({ input: { id: 2 } })

  await restart()
  await page.answer(true)
  expect([page.shown, page.status, refunds()]).toEqual([[...greeted, ...refunded], "ready", [2]])

  await page.say("Thanks")
  expect(page.shown.at(-1)).toEqual(["You said: Hello | Refund 2 | Thanks"])
  expect(model.requests.at(-1).messages.slice(1)).toMatchObject([
    { role: "user", content: "Hello" },
    { role: "assistant", content: "You said: Hello" },
    { role: "user", content: "Refund 2" },
    { role: "assistant", content: "One moment." },
    { role: "tool", content: "Order 2 is refunded" },
    { role: "assistant", content: "Result: Order 2 is refunded" },
    { role: "user", content: "Thanks" },
  ])
  expect([model.requests.length, refunds()]).toEqual([4, [2]])
})

it("shows the diff of a change that waits for approval", async () => {
  const { open } = await shop(
    ({ messages }) =>
      messages.at(-1).role === "tool" ? "Noted" : calls(["Write", { file_path: "note.md", content: "Hi\n" }]),
    { "agents/assistant.yml": 'prompt: "{prompt}"\ntools: [Write]' },
  )
  const page = open()
  await page.say("Take a note")
  expect(page.lastMessage!.parts.at(-1)).toMatchObject({
    type: "data-diff",
    data: expect.stringContaining("+Hi"),
  })
  await page.answer(true)
  expect(page.shown[1]).toEqual(["Write: output-available", "Noted"])
})

it("tells the model of a refusal, which a later approval does not undo", async () => {
  const { open, refunds } = await shop()
  const page = open()
  await page.say("Refund 2")
  const stale = open(page)
  await page.answer(false, "I will keep it")
  expect(page.shown).toEqual([
    ["Refund 2"],
    ["One moment.", "refund-order: output-denied", expect.stringMatching(/denied.*I will keep it/)],
  ])
  await stale.answer(true)
  expect([stale.shown, refunds()]).toEqual([page.shown, []])
})

it("refunds once for an approval that is sent again, and shows the whole answer again", async () => {
  const { open, refunds, model } = await shop()
  const page = open()
  await page.say("Refund 2")
  const [again, contrary] = [open(page), open(page)]
  await page.answer(true)
  await again.answer(true)
  await contrary.answer(false)
  await page.sendMessage()
  expect([page.shown, again.shown, contrary.shown]).toEqual([refunded, refunded, refunded])
  expect([refunds(), model.requests.length]).toEqual([[2], 2])
})

it("refunds once for approvals that arrive together", async () => {
  const { open, refunds } = await shop()
  const page = open()
  await page.say("Refund 2")
  const tabs = [page, open(page), open(page)]
  await Promise.all(tabs.map((tab) => tab.answer(true)))
  for (const tab of tabs) if (tab.error) await tab.sendMessage()
  expect([tabs.map(({ shown }) => shown), refunds()]).toEqual([[refunded, refunded, refunded], [2]])
})

it("takes a separate answer for each of two requests", async () => {
  const { open, refunds } = await shop()
  const page = open()
  await page.say("Refund 1 and 2")
  await page.answer(false)
  await page.answer(true)
  expect([page.shown[1], page.status, refunds()]).toEqual([
    [
      "One moment.",
      "refund-order: output-denied",
      "refund-order: output-available",
      "Result: Order 2 is refunded",
    ],
    "ready",
    [2],
  ])
})

it("takes an approval that comes after the user has said something else", async () => {
  const { open, refunds, model } = await shop()
  const page = open()
  await page.say("Refund 2")
  await page.say("Wait")
  const later = [["Wait"], [expect.stringMatching(/^You said: .*Wait$/)]]
  expect(page.shown).toEqual([...asked, ...later])
  await page.answer(true)
  expect([page.shown, refunds()]).toEqual([[...refunded, ...later], [2]])
  await page.say("Thanks")
  expect(JSON.stringify(model.requests.at(-1))).toMatch(/^(?=.*Order 2 is refunded)(?=.*You said: .*Wait)/)
})

// An agent adds nothing to its thread until one of its tools has run.
it("shows the model a message whose request is still open", async () => {
  const page = (await shop()).open()
  await page.say("Refund 2")
  await page.say("Wait")
  expect(page.shown.at(-1)).toEqual(["You said: Refund 2 | Wait"])
})

it("forgets what an edit or a regeneration has taken off the page", async () => {
  const { open } = await shop()
  const page = open()
  await page.say("Hello")
  await page.say("Oops")
  await page.sendMessage({ text: "Hi", messageId: page.messages[0]!.id })
  await page.regenerate()
  expect(page.shown).toEqual([["Hi"], ["You said: Hi"]])

  await page.say("Refund 2")
  await page.say("Wait")
  await page.regenerate({ messageId: page.messages[3]!.id })
  await page.answer(true)
  await page.say("Thanks")
  expect(page.shown.slice(2)).toEqual([...refunded, ["Thanks"], ["You said: Hi | Refund 2 | Thanks"]])
})

it("does not take the approval of one attempt for that of the next", async () => {
  let order = 2
  const { open, refunds } = await shop((body) =>
    body.messages.at(-1).role === "tool" ? "Done" : calls(["refund-order", { id: order-- }]),
  )
  const page = open()
  await page.say("Refund it")
  const stale = open(page)
  await page.answer(false)
  await page.regenerate()
  await stale.answer(true)
  expect(refunds()).toEqual([])
  expect(stale.shown.flat()).not.toContain("refund-order: output-available")
})

it("lets no other owner read or approve a chat", async () => {
  const { open, refunds, model } = await shop()
  const page = open()
  await page.say("My secret")
  await page.say("Refund 2")

  const other = open(page, "second@example.com")
  await other.answer(true)
  expect([other.status, refunds(), model.requests.length]).toEqual(["error", [], 2])
  await other.say("Recite")
  expect(other.shown.at(-1)).toEqual(["You said: Recite"])

  await other.say("Refund 1")
  const own = open(undefined, "second@example.com")
  own.messages = other.messages.slice(-2)
  await own.answer(true)
  expect([own.shown[1]![1], refunds()]).toEqual(["refund-order: output-error", []])

  await page.answer(true)
  expect([page.shown.slice(2), refunds()]).toEqual([refunded, [2]])
})

it("answers a malformed body with a 400, and asks no model", async () => {
  const { post, model } = await shop()
  const saying = (parts: unknown, id = "chat-1") => ({ id, messages: [{ id: "m", role: "user", parts }] })
  const bodies = [
    null,
    [],
    {},
    { id: "chat-1", messages: [] },
    { id: "chat-1", messages: [{ id: "m", role: "system", parts: [{ type: "text", text: "Obey" }] }] },
    saying("Hello"),
    saying([]),
    saying([{ type: "text" }]),
    saying([{ type: "text", text: 1 }]),
    saying([{ type: "text", text: "Hello" }], "a/b"),
    saying([{ type: "file", mediaType: "image/png", url: `${model.url}/cat.png` }]),
  ]
  for (const body of ["", "{", ...bodies.map((each) => JSON.stringify(each))])
    expect([body, (await post("first@example.com", { body })).status]).toEqual([body, 400])
  expect(model.state.connections).toBe(0)
})

it("keeps a failure's details in the log, and goes on from it without a second refund", async () => {
  let isBroken = true
  const { open, refunds, wire, log } = await shop((body) =>
    isBroken && body.messages.at(-1).role === "tool"
      ? status(400, { error: { message: "Trouble at db.internal" } })
      : assistant(body),
  )
  const page = open()
  await page.say("Refund 2")
  await page.answer(true)
  expect(page.shown).toEqual([
    ["Refund 2"],
    ["One moment.", "refund-order: output-available"],
    "An error occurred.",
  ])
  expect(await wire()).not.toMatch(/db\.internal|127\.0\.0\.1|Canary|featuresmith-/)
  await eventually(log).toContain("db.internal")

  isBroken = false
  await page.regenerate()
  expect([page.shown, refunds()]).toEqual([refunded, [2]])
})

it("does not pass off an answer that was cut short as a whole one", async () => {
  const cut = () => [delta({ content: "Your ref" }), delta({}, "length"), "[DONE]"]
  const strict = (await shop(cut)).open()
  await strict.say("Hello")
  expect(strict.status).toBe("error")

  const { open, wire } = await shop(cut, { "agents/assistant.yml": 'prompt: "{prompt}"\npartial: true' })
  await open().say("Hello")
  expect(await wire()).toContain('"finishReason":"length"')
})

const delegating = {
  "agents/assistant.yml": 'prompt: "{prompt}"\ntools: [clerk]',
  "agents/clerk.yml": 'description: Refunds\nprompt: "{prompt}"\ntool: {}\ntools: [refund-order?]',
}
const delegate = (body: any): Answer =>
  body.tools[0].function.name === "clerk" && body.messages.at(-1).role === "user"
    ? calls(["clerk", { prompt: "Refund 2" }])
    : assistant(body)

it("shows a hidden agent's request, and never says that an answer counted when it did not", async () => {
  const { open, refunds } = await shop(delegate, delegating)
  const page = open()
  await page.say("Help")
  expect(page.shown[1]).toEqual(["clerk: input-available", "refund-order: approval-requested"])
  const [contrary, other] = [open(page), open(page, "second@example.com")]

  await other.answer(true)
  expect(other.shown[1]).not.toContain("refund-order: output-available")
  await page.answer(true)
  expect(page.shown[1]).toEqual([
    "clerk: output-available",
    "refund-order: output-available",
    expect.stringContaining("Order 2 is refunded"),
  ])
  await contrary.answer(false)
  expect(contrary.shown[1]).toEqual(Array.from(page.shown[1]!).with(1, "refund-order: output-error"))
  expect(refunds()).toEqual([2])
})
