/*
# tool
description: List the workspace's files whose paths match a pattern, the newest first. What git ignores is left out
arguments:
  pattern: { description: "A glob: * stays within a folder, ** crosses folders, {a,b} is either", required: true, minLength: 1 }
  path: { description: "The folder to look in. Default: the workspace's" }
output: { type: string }
*/
import { workspaceAction } from "featuresmith"

export const action = workspaceAction("Glob")
