/** Which server a backend is. */
import { memoize } from "effect/Function"
import type { Backend } from "../discovery/backends.ts"

const addresses: ReadonlyArray<readonly [string, RegExp]> = [
  ["ollama", /:11434\b/],
  ["lmstudio", /:1234\b/],
  ["llamacpp", /:8080\b/],
  ["openrouter", /\/\/openrouter\.ai\b/],
  ["deepseek", /\/\/api\.deepseek\.com\b/],
  ["mistral", /\/\/(api|codestral)\.mistral\.ai\b/],
]

/** From its `type` or its customary address. Agent Smith writes `openai` for all of them. */
export const flavourOf: (backend: Backend) => string = memoize(({ type = "openai", url }: Backend) =>
  type === "openai" || type === "browser"
    ? (addresses.find(([, address]) => address.test(url))?.[0] ?? "openai")
    : type,
)

/** These run the user's own models: they cost nothing that we know of, and take any schema. */
export const isLocal = (flavour: string): boolean =>
  /^(llamacpp|koboldcpp|ollama|lmstudio|vllm)$/.test(flavour)
