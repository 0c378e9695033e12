/*
# tool
description: Copy a task's plan into the workspace, under .agents/tasks
arguments:
  name: { description: The task's name, required: true }
  destinationpath: { description: A folder of the workspace to hold .agents/tasks instead of its top }
output: { type: string }
*/
import * as Effect from "effect/Effect"
import { Features } from "featuresmith"
import { cpSync, existsSync, realpathSync, statSync } from "node:fs"
import { basename, dirname, join, relative, sep } from "node:path"

const nearestExisting = (path) => (existsSync(path) ? path : nearestExisting(dirname(path)))

function copyTask({ name, destinationpath = "" }, variables, roots) {
  if (!variables.workspace) throw new Error('the variable "workspace" is not set')
  const candidates =
    name === basename(name) && !/^\.|^$/.test(name) ? roots.map((root) => join(root, "tasks", name)) : []
  const source = candidates.find((path) => statSync(path, { throwIfNoEntry: false })?.isDirectory())
  if (source === undefined) throw new Error(`no task is named "${name}"`)

  // Agents are told that the workspace is at /workspace.
  const workspace = realpathSync(variables.workspace)
  const target = join(
    workspace,
    destinationpath.replace(/^\/workspace(?=\/|$)/, ""),
    ".agents",
    "tasks",
    name,
  )
  if (!(realpathSync(nearestExisting(target)) + sep).startsWith(join(workspace, sep))) {
    throw new Error("destinationpath leads out of the workspace")
  }
  // A plan that is already there holds the progress so far.
  cpSync(source, target, { recursive: true, force: false })
  return `The task ${name} is in ${relative(workspace, target)}`
}

export const action = (args, { variables }) =>
  Features.use(({ roots }) =>
    Effect.try({ try: () => copyTask(args, variables, roots), catch: (cause) => cause }),
  )
