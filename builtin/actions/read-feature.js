/*
# tool
description: Read the source of an agent, workflow, action, adaptater, command or skill
parallelCalls: true
arguments:
  name: { description: The feature's name, required: true }
  type: { description: Its kind, required: true, enum: [agent, workflow, action, adaptater, cmd, command, skill] }
output: { type: string }
*/
import * as Effect from "effect/Effect"
import { Skills } from "featuresmith"
import { getFeatureSpec } from "featuresmith/promise"
import { readFileSync } from "node:fs"

export function action({ name, type }) {
  const { found, path } = getFeatureSpec(name, type === "command" ? "cmd" : type)
  if (!found) throw new Error(`no ${type} is named "${name}"`)
  const source = JSON.stringify(readFileSync(path, "utf8"))
  // Loading fails for a skill that a model may not use.
  return Effect.as(type === "skill" ? Skills.use((skills) => skills.load(name)) : Effect.void, source)
}
