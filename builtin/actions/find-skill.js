/*
# tool
description: Search for a skill, which is instructions for a kind of task. Use it when no skill that you know of fits
parallelCalls: true
arguments:
  query: { description: What you need to do, required: true }
output: { type: string }
*/
import * as Effect from "effect/Effect"
import { Skills } from "featuresmith"

const line = ({ skill: { id, description = "" } }) => `- **${id}**: ${description.slice(0, 1024)}`

export const action = ({ query }) =>
  Skills.use((skills) => skills.find(query)).pipe(
    Effect.map((found) => found.map(line).join("\n") || "No skill matches. Try other words, or do without."),
  )
