/** Skills, or Markdown agents, of one name in one root. Identical copies are one, and each other gets a name of its own. */
import * as Result from "effect/Result"
import { hash } from "node:crypto"
import { readdirSync, readFileSync } from "node:fs"
import { dirname, join, relative, resolve, sep } from "node:path"
import { warning } from "../core/finding.ts"
import { folderOf } from "../core/kinds.ts"
import type { Limits } from "../core/limits.ts"
import { formatOf } from "../core/source.ts"
import { isMarkdownAgent } from "../definition/markdown-agent.ts"
import { parseFeature } from "../definition/parse.ts"
import { digest } from "../platform/digest.ts"
import { readText } from "../platform/files.ts"
import type { FeatureFile, Namesake, Scan } from "./found.ts"

/** By root and name. */
type Rivals = ReadonlyMap<string, ReadonlyArray<FeatureFile>>

const groupOf = ({ root, name }: FeatureFile): string => `${root.path}\0${name}`

/** Its instructions however they were saved, and the files that come with it. */
const contentOf = ({ path, kind }: FeatureFile, limits: Limits): string => {
  const text = Result.getOrElse(readText(path, limits), () => path).trim()
  if (kind === "agent") return text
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
  return digest(JSON.stringify([text, Result.getOrElse(bundled, () => path)]))
}

/** Of agents with one name, the one that the file at `from` means: that which shares most of its folders. */
export const closestTo = (from: string, namesakes: ReadonlyArray<FeatureFile>): FeatureFile | undefined => {
  const steps = ({ path }: FeatureFile): number =>
    relative(dirname(from), dirname(path))
      .split(sep)
      .filter((part) => part === "..").length
  return namesakes.toSorted((a, b) => steps(a) - steps(b))[0]
}

/** The same text is another agent where it includes other files, or has other agents for its tools. */
const surroundingsOf = (agent: FeatureFile, rivals: Rivals, limits: Limits): string => {
  const reached = new Set([agent])
  const texts: Array<string> = []
  for (const file of reached) {
    const text = contentOf(file, limits)
    const { definition } = parseFeature(file, text, limits)
    texts.push(text)
    if (definition?.form !== "agent") continue
    for (const way of [
      ...definition.includes.map(({ name }) => name),
      definition.code?.output?.module ?? [],
    ].flat())
      texts.push(Result.getOrElse(readText(resolve(dirname(file.path), way), limits), () => ""))
    for (const { name } of definition.tools) {
      const tool = closestTo(file.path, rivals.get(groupOf({ ...file, name })) ?? [])
      if (tool) reached.add(tool)
    }
  }
  return JSON.stringify(texts)
}

/** Its name, after as many of the folders above it as make it free: `team.deploy`. */
const qualified = ({ path, root, kind, name }: FeatureFile, taken: ReadonlySet<string>): string => {
  const above = relative(root.path, dirname(kind === "skill" ? dirname(path) : path))
    .split(sep)
    .map((part) => part.replace(/^\.+/, ""))
    .filter((part) => part && part.toLowerCase() !== folderOf(kind))
  const candidates = above.map((_, i) => [...above.slice(-1 - i), name].join(".").normalize())
  for (let n = 2; candidates.every((candidate) => taken.has(candidate)); n++) candidates.push(`${name}.${n}`)
  return candidates.find((candidate) => !taken.has(candidate)) ?? name
}

const isYaml = ({ path }: FeatureFile): boolean => formatOf(path) === "yaml"

/** Of those that share a name, the first keeps it. Two YAML files are an error, which the catalog reports. */
const rivalsAmong = (files: Array<FeatureFile>, limits: Limits): Array<FeatureFile> => {
  const rank = (file: FeatureFile): number => (isYaml(file) ? 0 : file.path.split(sep).length)
  const isFeature = (file: FeatureFile): boolean =>
    file.kind === "skill" || isYaml(file) || isMarkdownAgent(file.path, contentOf(file, limits))
  return files
    .filter(isFeature)
    .sort((a, b) => rank(a) - rank(b))
    .filter((file, i) => i === 0 || !isYaml(file))
}

const settle = (found: Scan, kind: "skill" | "agent", limits: Limits): Scan => {
  const files = found.files.filter((file) => file.kind === kind)
  const taken = new Set(files.map(({ name }) => name))
  if (taken.size === files.length) return found
  const settled = new Map<FeatureFile, Array<FeatureFile>>()
  const rivals: Rivals = new Map(
    [...Map.groupBy(files, groupOf)]
      .filter(([, group]) => group.length > 1)
      .map(([key, group]) => [key, rivalsAmong(group, limits)]),
  )
  const isCopy = (a: FeatureFile, b: FeatureFile): boolean =>
    kind === "skill" || surroundingsOf(a, rivals, limits) === surroundingsOf(b, rivals, limits)
  for (const namesakes of rivals.values()) {
    const [first] = namesakes
    const distinct: Array<Namesake & { readonly content: string }> = []
    for (const file of namesakes) {
      const content = contentOf(file, limits)
      const original = distinct.find((each) => each.content === content && isCopy(each.file, file))
      const name = original?.knownAs ?? (file === first ? file.name : qualified(file, taken))
      found.namesakes.push({ file, knownAs: name })
      if (original) settled.set(file, [])
      else distinct.push({ file, knownAs: name, content })
      if (original || file === first) continue
      settled.set(file, [{ ...file, name, stamp: file.stamp && `${file.stamp} ${name}` }])
      taken.add(name)
      const message = `${first?.path} is another ${kind} named "${file.name}", so this one is "${name}"`
      found.notes.push({ path: file.path, finding: warning("duplicate-name", 0, message) })
    }
  }
  return { ...found, files: found.files.flatMap((file) => settled.get(file) ?? file) }
}

export const withNamesakesSettled = (found: Scan, limits: Limits): Scan =>
  settle(settle(found, "skill", limits), "agent", limits)
