/*
# tool
description: Show the source of an agent, workflow, action, adaptater, command or skill
parallelCalls: true
arguments:
  name: { description: The feature's name, required: true }
  type: { description: Its kind, required: true, enum: [agent, workflow, action, adaptater, cmd, command, skill] }
output: { type: string }
*/
import * as Effect from "effect/Effect"
import { action as quoted } from "./read-feature.js"

export const action = (args) => Effect.map(quoted(args), (source) => JSON.parse(source))
