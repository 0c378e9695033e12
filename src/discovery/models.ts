/** The names in the config's `models`. */
import { namesEnvironment } from "../definition/environment.ts"
import type { Agent } from "../definition/feature.ts"
import type { Config } from "./config.ts"

/** Copilot writes one model as "Claude Sonnet 4.5 (copilot)", "claude-sonnet-4.5" and "claude-sonnet-4-5". */
const plain = (name: string): string =>
  name
    .toLowerCase()
    .replace(/\s*\(.*\)$/, "")
    .replace(/[\s._-]+/g, "-")

export const aliasOf = (name: string, { models }: Config): Config["models"][string] | undefined =>
  Object.hasOwn(models, name) ? models[name] : undefined

/** Another tool's name for a model means nothing to a backend, so it counts only as an alias, or beside a `backend`. */
export const modelNamedBy = ({ markdown, model, backend }: Agent, { models }: Config): string | undefined => {
  if (markdown === undefined) return model
  const names = markdown.models.map(({ name }) => name)
  const alias = names.flatMap((name) =>
    Object.hasOwn(models, name)
      ? name
      : (Object.keys(models).find((key) => plain(key) === plain(name)) ?? []),
  )
  return (
    alias[0] ?? names.find((name) => name !== "inherit" && (backend !== undefined || namesEnvironment(name)))
  )
}
