import { createOpenAICompatible } from "@ai-sdk/openai-compatible"
import { Agent } from "@mastra/core/agent"
import { createTool } from "@mastra/core/tools"
import { createStep, createWorkflow } from "@mastra/core/workflows"
import { join } from "node:path"
import { z } from "zod"
import { add, type Contender, modelUrl, projects, workflowSteps } from "../work.ts"

const model = createOpenAICompatible({ name: "mock", baseURL: modelUrl })("mock")
const tools = {
  add: createTool({
    id: "add",
    description: "Adds",
    inputSchema: z.object({ a: z.number(), b: z.number() }),
    execute: async (input) => add(input),
  }),
}
const assistant = new Agent({ id: "assistant", name: "assistant", instructions: "Be brief.", model, tools })

export const agent: Contender["agent"] = async (prompt) => {
  let text = ""
  for await (const piece of (await assistant.stream(prompt, { maxSteps: 10 })).textStream) text += piece
  return text
}

export const workflow: Contender["workflow"] = async (recording) => {
  const schemas = { inputSchema: z.object({ n: z.number() }), outputSchema: z.object({ n: z.number() }) }
  const chain = createWorkflow({ id: "chain", ...schemas })
  for (let i = 0; i < workflowSteps; i++)
    void chain.then(
      createStep({ id: `s${i}`, ...schemas, execute: async ({ inputData }) => ({ n: inputData.n + 1 }) }),
    )
  chain.commit()
  if (recording) {
    const [{ Mastra }, { LibSQLStore }] = await Promise.all([
      import("@mastra/core"),
      import("@mastra/libsql"),
    ])
    new Mastra({
      workflows: { chain },
      logger: false,
      storage: new LibSQLStore({ id: "store", url: `file:${join(projects, "mastra.db")}` }),
    }).getWorkflow("chain")
  }
  return async () => (await (await chain.createRun()).start({ inputData: { n: 0 } })).result.n
}
