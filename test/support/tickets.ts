/** The ticket example, copied into a project and driven over HTTP. */
import { cpSync } from "node:fs"
import { join } from "node:path"
import { expect } from "vitest"
import { calls, modelServer, toolResults } from "./model-server.ts"
import { eventually, project, repository, type Running } from "./project.ts"

export const ticketProject = () => {
  const p = project({ "package.json": '{ "type": "module" }' }).link()
  const isSource = (path: string) => !/\.featuresmith|\.embed\.|\.db/.test(path)
  cpSync(join(repository, "examples/tickets"), p.dir, { recursive: true, filter: isSource })
  return p
}

/** `start` runs the service with the given environment. */
export const expectTicketsToWork = async (start: (env: Record<string, string>) => Running) => {
  const model = await modelServer((body) => {
    const [orders, skill] = toolResults(body)
    if (orders === undefined)
      return calls(["recent-orders", { since: "2026-12-01" }], ["load-skill", { name: "refunds" }])
    const items = JSON.parse(orders).map(({ item }: any) => item)
    return JSON.stringify({ kind: "refund", reply: `${items.join()}: ${skill!.slice(0, 24)}` })
  })
  const state = project()
  const env = {
    PORT: "0",
    MODEL_URL: model.url,
    MODEL_KEY: "sk-Canary-0123456789",
    TICKETS_DB: state.path("tickets.db"),
    FEATURESMITH_STATE_DIR: state.path("state"),
  }
  const started = async () => {
    const running = start(env)
    await eventually(() => running.output.stdout + running.output.stderr).toMatch(/Listening on/)
    const url = `${/http:\/\/[\d.:]+/.exec(running.output.stdout)![0]}/tickets`
    const put = (id: string, body: object) =>
      fetch(`${url}/${id}`, {
        method: "PUT",
        body: JSON.stringify(body),
        headers: { "content-type": "application/json" },
      })
    return { ...running, url, put }
  }

  const asked = ["first", "second"].map((id) => ({ id, email: `${id}@example.com`, text: "It is broken" }))
  const answered = ["Kettle", "Armchair"].map((item, i) => ({
    ...asked[i],
    kind: "refund",
    reply: `${item}: An order can be refunded`,
  }))
  const before = await started()
  expect(
    await Promise.all(asked.map(async (ticket) => (await before.put(ticket.id, ticket)).json())),
  ).toEqual(answered)
  expect((await before.put("third", { email: "" })).status).toBe(400)
  expect([model.requests[0].messages[0].content, model.headers[0]!.authorization]).toEqual([
    expect.stringContaining("a small shop"),
    `Bearer ${env.MODEL_KEY}`,
  ])
  before.child.kill()
  await before.ended

  const requests = model.requests.length
  const after = await started()
  expect(await (await after.put("first", asked[0]!)).json()).toEqual(answered[0])
  expect((await after.put("first", asked[1]!)).status).toBe(409)
  expect([await (await fetch(after.url)).json(), model.requests.length]).toEqual([
    expect.arrayContaining(answered),
    requests,
  ])
  return env
}
