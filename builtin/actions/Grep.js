/*
# tool
description: Search the text of the workspace's files. What git ignores is left out
arguments:
  pattern: { description: "A regular expression, in JavaScript's syntax", required: true }
  path: { description: "The file or folder to search. Default: the workspace's" }
  glob: { description: "Only files that match this, such as *.{ts,tsx}; after a !, all others" }
  type: { description: "Only files of this language or extension, such as py" }
  output_mode:
    description: "files_with_matches (the default) gives paths, content the lines, count their number in each file"
    enum: [files_with_matches, content, count]
  -i: { description: Ignore case, type: boolean }
  -n: { description: Number the lines. Default true, type: boolean }
  -A: { description: Lines to show after a match, type: integer, minimum: 0 }
  -B: { description: Lines to show before a match, type: integer, minimum: 0 }
  -C: { description: Lines to show on both sides of a match, type: integer, minimum: 0 }
  context: { description: The same as -C, type: integer, minimum: 0 }
  multiline: { description: "Let a match, and a dot, cross lines", type: boolean }
  head_limit: { description: Lines of the result to give. Default 250; 0 is all that fit, type: integer, minimum: 0 }
  offset: { description: Lines of the result to skip, type: integer, minimum: 0 }
output: { type: string }
*/
import { workspaceAction } from "featuresmith"

export const action = workspaceAction("Grep")
