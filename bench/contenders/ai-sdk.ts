import { createOpenAICompatible } from "@ai-sdk/openai-compatible"
import { stepCountIs, streamText, tool } from "ai"
import { z } from "zod"
import { add, type Contender, modelUrl } from "../work.ts"

const model = createOpenAICompatible({ name: "mock", baseURL: modelUrl })("mock")
const tools = {
  add: tool({ description: "Adds", inputSchema: z.object({ a: z.number(), b: z.number() }), execute: add }),
}

export const agent: Contender["agent"] = async (prompt) => {
  let text = ""
  for await (const piece of streamText({
    model,
    system: "Be brief.",
    prompt,
    tools,
    stopWhen: stepCountIs(10),
  }).textStream)
    text += piece
  return text
}
