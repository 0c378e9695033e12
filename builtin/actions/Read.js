/*
# tool
description: Read a text file in the workspace. Each line comes after its number and a tab, which are not part of the file
arguments:
  file_path: { description: "The file, from the workspace's folder or absolute", required: true }
  offset: { description: "The first line to give, counted from 1", type: integer, minimum: 0 }
  limit: { description: How many lines to give. Default 2000, type: integer, minimum: 1 }
output: { type: string }
*/
import { workspaceAction } from "featuresmith"

export const action = workspaceAction("Read")
