import { tool } from "@langchain/core/tools"
import { Annotation, END, START, StateGraph } from "@langchain/langgraph"
import { createReactAgent } from "@langchain/langgraph/prebuilt"
import { ChatOpenAI } from "@langchain/openai"
import { join } from "node:path"
import { z } from "zod"
import { add, type Contender, modelUrl, projects, synchronous, workflowSteps } from "../work.ts"

const llm = new ChatOpenAI({ model: "mock", apiKey: "none", configuration: { baseURL: modelUrl } })
const tools = [
  tool(add, { name: "add", description: "Adds", schema: z.object({ a: z.number(), b: z.number() }) }),
]
const assistant = createReactAgent({ llm, tools, prompt: "Be brief." })

export const agent: Contender["agent"] = async (content) => {
  let text = ""
  for await (const [message] of await assistant.stream(
    { messages: [{ role: "user", content }] },
    { streamMode: "messages" },
  )) {
    if (message.type === "ai") text += message.text
  }
  return text
}

export const workflow: Contender["workflow"] = async (recording) => {
  const graph = new StateGraph(Annotation.Root({ n: Annotation<number> }))
  for (let i = 0; i < workflowSteps; i++)
    graph.addNode(`s${i}`, ({ n }) => ({ n: n + 1 })).addEdge(i === 0 ? START : `s${i - 1}`, `s${i}`)
  const saver = recording ? (await import("@langchain/langgraph-checkpoint-sqlite")).SqliteSaver : undefined
  const checkpointer = saver?.fromConnString(join(projects, `langgraph-${recording}.db`))
  checkpointer?.db.exec(`PRAGMA journal_mode = WAL; ${synchronous(recording)}`)
  const chain = graph.addEdge(`s${workflowSteps - 1}`, END).compile({ checkpointer })
  const durability = recording === "synced" ? "sync" : undefined
  return async () =>
    (
      await chain.invoke(
        { n: 0 },
        { recursionLimit: workflowSteps + 5, durability, configurable: { thread_id: crypto.randomUUID() } },
      )
    ).n
}
