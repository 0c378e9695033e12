import { Agent, OpenAIProvider, Runner, setTracingDisabled, tool } from "@openai/agents"
import { z } from "zod"
import { add, type Contender, modelUrl } from "../work.ts"

setTracingDisabled(true)
const runner = new Runner({
  modelProvider: new OpenAIProvider({ baseURL: modelUrl, apiKey: "none", useResponses: false }),
  tracingDisabled: true,
})
const tools = [
  tool({
    name: "add",
    description: "Adds",
    parameters: z.object({ a: z.number(), b: z.number() }),
    execute: add,
  }),
]
const assistant = new Agent({ name: "assistant", instructions: "Be brief.", model: "mock", tools })

export const agent: Contender["agent"] = async (prompt) => {
  let text = ""
  for await (const event of await runner.run(assistant, prompt, { stream: true })) {
    if (event.type === "raw_model_stream_event" && event.data.type === "output_text_delta")
      text += event.data.delta
  }
  return text
}
