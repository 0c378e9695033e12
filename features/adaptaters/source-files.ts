/*
# tool
description: Pick the source files out of a listing
arguments:
  listing: { required: true }
output: { type: array, items: { type: string } }
*/
import type { ActionArgs } from "featuresmith"

export const action = ({ listing }: ActionArgs<{ listing: string }>): Array<string> =>
  listing.split("\n").filter((path) => /\.(ts|js|py)$/.test(path) && !path.endsWith(".gen.ts"))
