import { readFileSync } from "node:fs"
import { parse } from "yaml"
import type { Contender } from "../work.ts"
import { featureFiles } from "./files.ts"

/** Reads each file, and parses its YAML: the whole of it, its header or its front matter. */
export const discover: Contender["discover"] = async (project) =>
  featureFiles(project).filter((path) => {
    const text = readFileSync(path, "utf8")
    return (
      parse(path.endsWith(".yml") ? text : (text.split(/^(?:---|"""|\/\*|\*\/)$/m)[1] ?? "")) !== undefined
    )
  }).length
