/*
# tool
description: Give a task to another agent, which starts with no history
arguments:
  name: { description: The agent's name, required: true }
  prompt: { description: What it is to do, required: true }
output: { type: string }
*/
import { executeAgent } from "featuresmith/promise"

export const action = async ({ name, prompt }) =>
  (await executeAgent(name, { prompt }, { chosenByModel: true })).text
