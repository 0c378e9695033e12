import { readdirSync } from "node:fs"
import { join } from "node:path"

export const featureFiles = (project: string): Array<string> =>
  readdirSync(join(project, "features")).flatMap((kind) => {
    const folder = join(project, "features", kind)
    return readdirSync(folder).map((name) => `${folder}/${name}${kind === "skills" ? "/SKILL.md" : ""}`)
  })
