/** Skills of one name in one root. Identical copies are one skill, and each other gets a name of its own. */
import * as Result from "effect/Result"
import { hash } from "node:crypto"
import { readdirSync, readFileSync } from "node:fs"
import { dirname, join, relative, sep } from "node:path"
import { warning } from "../core/finding.ts"
import type { Limits } from "../core/limits.ts"
import { digest } from "../platform/digest.ts"
import { readText } from "../platform/files.ts"
import type { FeatureFile, Scan } from "./found.ts"

/** Its instructions however they were saved, and the files that come with it. */
const contentOf = ({ path }: FeatureFile, limits: Limits): string => {
  const folder = dirname(path)
  const bundled = Result.try(() =>
    readdirSync(folder, { recursive: true, withFileTypes: true })
      .filter(
        (entry) =>
          entry.isFile() && !entry.name.startsWith(".") && join(entry.parentPath, entry.name) !== path,
      )
      .map((entry) => join(entry.parentPath, entry.name))
      .map((file) => `${relative(folder, file)} ${hash("sha256", readFileSync(file))}`)
      .sort(),
  )
  return digest(
    JSON.stringify([
      Result.getOrElse(readText(path, limits), () => path).trim(),
      Result.getOrElse(bundled, () => path),
    ]),
  )
}

/** Its name, after as many of the folders above it as make it free: `team.deploy`. */
const qualified = ({ path, root, name }: FeatureFile, taken: ReadonlySet<string>): string => {
  const above = relative(root.path, dirname(dirname(path)))
    .split(sep)
    .map((part) => part.replace(/^\.+/, ""))
    .filter((part) => part && part !== "skills")
  const candidates = above.map((_, i) => [...above.slice(-1 - i), name].join(".").normalize())
  for (let n = 2; candidates.every((candidate) => taken.has(candidate)); n++) candidates.push(`${name}.${n}`)
  return candidates.find((candidate) => !taken.has(candidate)) ?? name
}

export const withNamesakesSettled = (found: Scan, limits: Limits): Scan => {
  const skills = found.files.filter(({ kind }) => kind === "skill")
  const taken = new Set(skills.map(({ name }) => name))
  if (taken.size === skills.length) return found
  const settled = new Map<FeatureFile, Array<FeatureFile>>()
  const depthOf = ({ path }: FeatureFile): number => path.split(sep).length
  for (const namesakes of Map.groupBy(skills, ({ root, name }) => `${root.path}\0${name}`).values()) {
    if (namesakes.length === 1) continue
    const seen = new Set<string>()
    const [first] = namesakes.sort((a, b) => depthOf(a) - depthOf(b))
    for (const file of namesakes) {
      const isNew = seen.size < seen.add(contentOf(file, limits)).size
      if (file === first) continue
      const name = qualified(file, taken)
      settled.set(file, isNew ? [{ ...file, name, stamp: file.stamp && `${file.stamp} ${name}` }] : [])
      if (!isNew) continue
      taken.add(name)
      const message = `${first?.path} is another skill named "${file.name}", so this one is "${name}"`
      found.notes.push({ path: file.path, finding: warning("duplicate-name", 0, message) })
    }
  }
  return { ...found, files: found.files.flatMap((file) => settled.get(file) ?? file) }
}
