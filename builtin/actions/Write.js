/*
# tool
description: Make a file in the workspace, with its folders, or replace all of one. To change a part, use Edit
arguments:
  file_path: { description: "The file, from the workspace's folder or absolute", required: true }
  content: { description: The whole text of the file, required: true }
output: { type: string }
*/
import { workspaceAction } from "featuresmith"

export const action = workspaceAction("Write")
