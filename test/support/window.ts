/** A model with a window, which refuses what is too long and calls a tool until it has done so often enough. */
import { type Answer, calls, delta, says, status } from "./model-server.ts"
import { js } from "./project.ts"

export const tokensIn = (body: any) => Math.ceil(JSON.stringify([body.messages, body.tools]).length / 4)

export const isSummary = (body: any) => body.messages[0].content.startsWith("You keep notes")

export const refusals: Record<string, (window: number, tokens: number) => Answer> = {
  "llama.cpp": (n_ctx, n_prompt_tokens) =>
    status(400, {
      error: {
        code: 400,
        type: "exceed_context_size_error",
        message: "the request exceeds the available context size",
        n_prompt_tokens,
        n_ctx,
      },
    }),
  OpenAI: (window, tokens) =>
    status(400, {
      error: {
        code: "context_length_exceeded",
        message: `This model's maximum context length is ${window} tokens. However, your messages resulted in ${tokens} tokens.`,
      },
    }),
  "a server that gives no figures": () =>
    status(400, { error: { message: "Your input exceeds the context window of this model." } }),
}

export const counted = (events: Array<unknown>, input: number, output = 5) => [
  ...events.filter((event: any) => event !== "[DONE]" && !event.usage),
  { ...delta({}), choices: [], usage: { prompt_tokens: input, completion_tokens: output } },
  "[DONE]",
]

/** `accepted` holds the agent's own requests that fitted. */
export const windowed = (
  window: number,
  next: (turn: number, body: any) => Array<unknown> | Answer,
  refuse = refusals["llama.cpp"]!,
) => {
  const accepted: Array<any> = []
  const script = (body: any): Answer => {
    const tokens = tokensIn(body)
    if (tokens > window) return refuse(window, tokens)
    const answer = isSummary(body) ? says("Pages were read.") : next(accepted.push(body) - 1, body)
    return typeof answer === "function"
      ? answer
      : counted(typeof answer === "string" ? says(answer) : answer, tokens)
  }
  return { script, accepted }
}

export const readsPages = (count: number) => (turn: number) =>
  turn < count ? calls(["read", { page: turn }]) : "done"

/** A page is about 1,500 tokens, with a word of its own in the middle. */
export const reader = (more = "", tools = "read") => ({
  "actions/read.js": js(
    '({ page, size = 3000 }) => { fs.appendFileSync("$DIR/log", page + "\\n"); const half = "lorem ipsum ".repeat(size / 12); return `start-${page} ${half}middle-${page} ${half}end-${page}` }',
    "description: Reads a page\narguments: { page: { type: number, required: true }, size: { type: number } }",
  ),
  "agents/a.yml": `prompt: "{prompt}"\ntemplate: { system: THE RULES }\ntools: [${tools}]\n${more}`,
})
