/** The least that the work takes in Node, validating nothing. */
import { spawn } from "node:child_process"
import { Agent, request } from "node:http"
import { join } from "node:path"
import { DatabaseSync } from "node:sqlite"
import { add, type Contender, modelUrl, projects, synchronous, workflowSteps } from "../work.ts"

const keepAlive = new Agent({ keepAlive: true })

interface Delta {
  content?: string
  tool_calls?: Array<{ id: string; function: { arguments: string } }>
}

const complete = (messages: Array<object>, onDelta: (delta: Delta) => void): Promise<void> =>
  new Promise((resolve, reject) => {
    const outgoing = request(
      `${modelUrl}/chat/completions`,
      { method: "POST", agent: keepAlive },
      (response) => {
        let rest = ""
        response
          .setEncoding("utf8")
          .on("end", resolve)
          .on("data", (text) => {
            const events = (rest + text).split("\n\n")
            rest = events.pop() ?? ""
            for (const event of events)
              if (event !== "data: [DONE]") onDelta(JSON.parse(event.slice(6)).choices[0]?.delta ?? {})
          })
      },
    )
    outgoing.on("error", reject).end(JSON.stringify({ model: "mock", stream: true, messages }))
  })

export const agent: Contender["agent"] = async (content) => {
  const messages: Array<object> = [{ role: "user", content }]
  let text = ""
  while (text === "") {
    await complete(messages, ({ content = "", tool_calls }) => {
      text += content
      for (const call of tool_calls ?? []) {
        messages.push(
          { role: "assistant", tool_calls },
          { role: "tool", tool_call_id: call.id, content: String(add(JSON.parse(call.function.arguments))) },
        )
      }
    })
  }
  return text
}

export const workflow: Contender["workflow"] = async (recording) => {
  const database = new DatabaseSync(join(projects, `floor-${recording}.db`))
  database.exec(`PRAGMA journal_mode = WAL; ${synchronous(recording)}; CREATE TABLE step (value)`)
  const insert = database.prepare("INSERT INTO step VALUES (?)")
  return async () => {
    let n = 0
    while (n < workflowSteps) insert.run(JSON.stringify({ n: ++n }))
    return n
  }
}

export const action: Contender["action"] = (name, text) =>
  new Promise((resolve) => {
    const child =
      name === "shell"
        ? spawn("echo", [text])
        : spawn(process.env.BENCH_PYTHON ?? "", [
            join(projects, "calls/features/actions", `${name}.py`),
            text,
          ])
    let output = ""
    child.stdout.setEncoding("utf8").on("data", (piece) => (output += piece))
    child.on("close", () => resolve(output.trimEnd()))
  })
