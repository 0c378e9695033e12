/*
# tool
description: Give a task to a collaborator, which takes a role and sees this conversation
arguments:
  role: { description: "The role, such as security reviewer", required: true }
  prompt: { description: What it is to do, required: true }
output: { type: string }
*/
import { executeAgent } from "featuresmith/promise"

export async function action({ role, prompt }, { caller, isCollaborator }) {
  if (isCollaborator) throw new Error("a collaborator cannot run another; do the work yourself")
  const options = {
    history: caller?.history,
    params: caller?.params,
    forkOf: caller && { agent: caller.agent, system: caller.system },
    isCollaborator: true,
  }
  return (await executeAgent("collaborator", { prompt, role }, options)).text
}
