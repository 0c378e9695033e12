/*
# tool
description: Replace a piece of text in a file of the workspace. Read the file first
arguments:
  file_path: { description: "The file, from the workspace's folder or absolute", required: true }
  old_string: { description: "The exact text to replace, without line numbers. It must occur once", required: true }
  new_string: { description: The text to put in its place, required: true }
  replace_all: { description: "Replace each occurrence, however many there are", type: boolean }
output: { type: string }
*/
import { workspaceAction } from "featuresmith"

export const action = workspaceAction("Edit")
