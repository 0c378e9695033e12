/*
# tool
description: Give a task to another agent, which sees this conversation
arguments:
  name: { description: The agent's name, required: true }
  prompt: { description: What it is to do, required: true }
output: { type: string }
*/
import { executeAgent } from "featuresmith/promise"

export const action = async ({ name, prompt }, { caller }) =>
  (await executeAgent(name, { prompt }, { history: caller?.history, chosenByModel: true })).text
