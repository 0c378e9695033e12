import { expect } from "vitest"
import type { Project } from "./project.ts"

// npm's own variables would point a nested npm back at this checkout.
export const withoutNpmVariables = Object.fromEntries(
  Object.keys(process.env)
    .filter((name) => /^npm_/i.test(name))
    .map((name) => [name, undefined]),
)

export const npm = async (p: Project, ...args: Array<string>) => {
  const ended = await p.spawn("npm", args, { env: withoutNpmVariables }).ended
  expect(ended, ended.stderr).toMatchObject({ status: 0 })
  return ended.stdout.trim()
}
