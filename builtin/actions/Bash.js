/*
# tool
description: >-
  Run a shell command in the workspace's folder, and get what it prints. Each call has a new shell with no input,
  and whatever it leaves in the background is ended
arguments:
  command: { description: The command, required: true }
  timeout: { description: Milliseconds after which it is stopped. Default 120000, type: integer, minimum: 1 }
  description: { description: "What it is for, in a few words" }
output: { type: string }
*/
import { workspaceAction } from "featuresmith"

export const action = workspaceAction("Bash")
