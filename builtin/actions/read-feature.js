/*
# tool
description: Read the source of an agent, workflow, action, adaptater, command or skill
parallelCalls: true
arguments:
  name: { description: The feature's name, required: true }
  type: { description: Its kind, required: true, enum: [agent, workflow, action, adaptater, cmd, command, skill] }
output: { type: string }
*/
import { getFeatureSpec } from "featuresmith/promise"
import { readFileSync } from "node:fs"

export function action({ name, type }) {
  const { found, path } = getFeatureSpec(name, type === "command" ? "cmd" : type)
  if (!found) throw new Error(`no ${type} is named "${name}"`)
  return JSON.stringify(readFileSync(path, "utf8"))
}
