/*
# tool
description: List the files that differ from a git revision, each with its diff
arguments:
  base: { description: The revision to compare with, required: true }
output:
  properties:
    files:
      required: true
      items:
        properties:
          path: { type: string, required: true }
          diff: { type: string, required: true }
*/
import type { ActionArgs } from "featuresmith"
import { execute } from "featuresmith/promise"

interface Change {
  readonly path: string
  readonly diff: string
}

export async function action({ base }: ActionArgs<{ base: string }>): Promise<{ files: Array<Change> }> {
  const names = await execute("git", [
    "diff",
    "--name-only",
    "--relative",
    "-z",
    "--end-of-options",
    base,
    "--",
  ])
  const files: Array<Change> = []
  for (const path of names.split("\0").filter(Boolean)) {
    files.push({
      path,
      diff: await execute("git", ["--literal-pathspecs", "diff", "--end-of-options", base, "--", path]),
    })
  }
  return { files }
}
