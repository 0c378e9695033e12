import { statSync } from "node:fs"
import type { Contender } from "../work.ts"
import { featureFiles } from "./files.ts"

export const discover: Contender["discover"] = async (project) =>
  featureFiles(project).filter((path) => statSync(path).isFile()).length
