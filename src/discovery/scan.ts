/** Lists the feature files under the roots, with one `stat` each and without reading any. */
import { type Dirent, readdirSync, type Stats } from "node:fs"
import { basename, dirname, sep } from "node:path"
import { type Code, error, warning } from "../core/finding.ts"
import { folderOf, type Kind, kinds } from "../core/kinds.ts"
import { type Limits, raiseLimit } from "../core/limits.ts"
import { type Format, formatOf } from "../core/source.ts"
import { nearest } from "../core/suggest.ts"
import { messageOf } from "../core/text.ts"
import { realPath, statOf } from "../platform/files.ts"
import type { Scan } from "./found.ts"
import { withNamesakesSettled } from "./namesakes.ts"
import type { Root } from "./roots.ts"

const scripts: ReadonlyArray<Format> = ["javascript", "typescript"]
const accepted: Record<Exclude<Kind, "skill">, readonly [ReadonlyArray<Format>, string]> = {
  action: [["yaml", "python", ...scripts], ".yml, .js, .ts or .py"],
  adaptater: [["yaml", "python", ...scripts], ".js, .ts, .py or .yml"],
  cmd: [scripts, ".js or .ts"],
  agent: [["yaml"], ".yml or .md"],
  workflow: [["yaml"], ".yml"],
}

const kindOfFolder = new Map<string, Kind>([
  ...kinds.map((kind) => [folderOf(kind), kind] as const),
  ["tasks", "agent"],
])
const otherNames = new Map([
  ["commands", "cmds"],
  ["tools", "actions"],
  ["adapter", "adaptaters"],
  ["adaptors", "adaptaters"],
])

/** What editors, operating systems and package managers leave behind, and type declarations. */
const litter =
  /^\.|^#.*#$|~$|^~\$|\.(sw[op]|pyc|d\.m?ts|js\.map)$|^(thumbs\.db|desktop\.ini|__pycache__|__macosx|node_modules)$/i

/** Collections keep skills in folders such as `.curated` and `.claude`. */
const skillLitter = new RegExp(
  String.raw`^\.(git|hg|svn|venv|cache|trash.*|featuresmith|.*\.tmp)$|^\._|${litter.source.slice(4)}`,
  "i",
)

/** What Claude Code and Copilot keep beside agents, in the same form. */
const otherMarkdown = /^(readme|changelog|claude|agents|skill)\.md$|\.(instructions|prompt|chatmode)\.md$/i
const otherFolders = /^(skills|commands|prompts|instructions)$/i

const agentName = (file: string): string => file.replace(/(?<=.)(\.agent)?\.md$/i, "")

const stampOf = ({ mtimeMs, ctimeMs, size, ino }: Stats, now: number): string => {
  // Two writes within one tick of the file system's clock get the same time.
  const tick = ctimeMs % 1000 === 0 ? 2000 : 20
  return Math.abs(now - ctimeMs) < tick
    ? ""
    : `${Math.round(mtimeMs * 1000)} ${Math.round(ctimeMs * 1000)} ${size} ${ino}`
}

export const scan = (roots: ReadonlyArray<Root>, limits: Limits): Scan => {
  const found: Scan = { files: [], evals: [], namesakes: [], notes: [], folders: [] }
  const now = Date.now()
  const scanned = new Set<string>()
  const skip = (path: string, message: string, fix?: string, code: Code = "skipped-file"): void =>
    void found.notes.push({ path, finding: warning(code, 0, message, fix) })
  const add = (root: Root, kind: Kind, name: string, path: string, stats: Stats): void =>
    void found.files.push({
      kind,
      name: name.normalize(),
      path,
      root,
      size: stats.size,
      stamp: stampOf(stats, now),
    })

  const list = (folder: string, ignored = litter): Array<Dirent> => {
    found.folders.push(folder)
    try {
      const entries = readdirSync(folder, { withFileTypes: true }).filter(({ name }) => !ignored.test(name))
      return entries.sort((a, b) => (a.name < b.name ? -1 : 1))
    } catch (cause) {
      if (statOf(folder))
        found.notes.push({ path: folder, finding: error("unreadable-file", 0, messageOf(cause)) })
      return []
    }
  }

  /** Gives whether `path` is such a file, or holds any. */
  const scanMarkdown = (root: Root, path: string, visited: Set<string>, depth: number): boolean => {
    const name = basename(path)
    const stats = statOf(path)
    if (stats?.isFile() && /\.md$/i.test(name)) {
      if (!otherMarkdown.test(name)) add(root, "agent", agentName(name), path, stats)
      return true
    }
    if (!stats?.isDirectory() || visited.size === visited.add(realPath(path)).size) return false
    if (depth > 0 && otherFolders.test(name)) return false
    if (depth > limits.skillDepth) {
      skip(path, `agents are not searched below ${limits.skillDepth} levels`, raiseLimit("skillDepth"))
      return true
    }
    const held = list(path).map((entry) => {
      const inner = path + sep + entry.name
      if (!root.agentsOnly && formatOf(inner) === "yaml")
        skip(inner, "only Markdown agents are read in subfolders", "move it into agents/")
      return scanMarkdown(root, inner, visited, depth + 1) || formatOf(inner) === "yaml"
    })
    return held.includes(true)
  }

  const scanFiles = (root: Root, kind: Exclude<Kind, "skill">, folder: string): void => {
    const [formats, extensions] = accepted[kind]
    const holdsMarkdown = basename(folder).toLowerCase() === "agents"
    if (holdsMarkdown) scanned.add(realPath(folder))
    for (const { name } of list(folder)) {
      const path = folder + sep + name
      const stats = statOf(path)
      const format = name.includes(".") ? formatOf(name) : undefined
      if (stats === undefined) skip(path, "this link leads nowhere")
      else if (
        holdsMarkdown &&
        (format === "markdown" || stats.isDirectory()) &&
        scanMarkdown(root, path, scanned, 1)
      )
        continue
      else if (stats.isFile() && format && formats.includes(format))
        add(root, kind, name.slice(0, name.lastIndexOf(".")), path, stats)
      else if (!stats.isDirectory())
        skip(path, `this file is not read: ${folderOf(kind)} are ${extensions} files`)
      // A folder under tasks/ is a plan, which load-task copies.
      else if (basename(folder) !== "tasks")
        skip(path, "this folder is not searched", `move its ${folderOf(kind)} up one level`)
    }
  }

  /** Cases and recordings lie beside them. A plugin's are its author's business. */
  const scanEvals = (root: Root, folder: string, above = ""): void => {
    if (root.origin !== "project" || scanned.size === scanned.add(realPath(folder)).size) return
    for (const { name } of list(folder)) {
      const path = folder + sep + name
      if (statOf(path)?.isDirectory()) scanEvals(root, path, `${above}${name}/`)
      else if (formatOf(name) === "yaml")
        found.evals.push({ name: (above + name.slice(0, name.lastIndexOf("."))).normalize(), path, root })
    }
  }

  /** A folder with no folder in it has two links, on the file systems that count them. */
  const mayHoldFolders = (path: string): boolean => process.platform !== "linux" || statOf(path)?.nlink !== 2

  /** `inSkill`: the folder is a skill's, or within one, so its files are that skill's own. */
  const scanSkills = (
    root: Root,
    folder: string,
    visited: Set<string>,
    depth: number,
    inSkill = false,
  ): void => {
    const real = realPath(folder)
    if (visited.has(real)) return
    visited.add(real)
    if (depth > limits.skillDepth)
      return inSkill
        ? undefined
        : skip(folder, `skills are not searched below ${limits.skillDepth} levels`, raiseLimit("skillDepth"))
    const entries = list(folder, skillLitter)
    const own = depth > 0 && entries.find(({ name }) => name.toLowerCase() === "skill.md")
    if (own) {
      const path = folder + sep + own.name
      const stats = statOf(path)
      if (stats?.isFile()) add(root, "skill", basename(folder), path, stats)
      else skip(path, "this is not a readable file")
    }
    const isWithin = inSkill || Boolean(own)
    for (const entry of entries) {
      const { name } = entry
      const path = folder + sep + name
      if (isWithin && !entry.isDirectory()) continue
      const usual = `${path}${sep}SKILL.md`
      const stats = statOf(usual)
      if (stats?.isFile() && !mayHoldFolders(path)) {
        add(root, "skill", name, usual, stats)
        found.folders.push(path)
      } else if (statOf(path)?.isDirectory()) scanSkills(root, path, visited, depth + 1, isWithin)
      else if (!name.startsWith("."))
        skip(
          path,
          statOf(path)
            ? "this file is not in a skill: a skill is a folder with a SKILL.md"
            : "this link leads nowhere",
        )
    }
  }

  for (const root of roots) {
    const real = realPath(root.path)
    if (root.listed) {
      for (const { kind, name, path } of root.listed) {
        const stats = statOf(path)
        if (stats?.isFile() && formatOf(path)) add(root, kind, name, path, stats)
        else skip(path, "this is not a feature file")
      }
    } else if (!statOf(real)?.isDirectory()) {
      skip(root.path, "this root is not a folder", "create it, or correct its path", "missing-root")
      found.folders.push(dirname(root.path))
    } else if (root.skillsOnly) {
      scanSkills(root, root.path, scanned, 0)
    } else if (root.agentsOnly) {
      scanMarkdown(root, root.path, scanned, 0)
    } else if (!scanned.has(real)) {
      scanned.add(real)
      for (const entry of list(root.path)) {
        const path = root.path + sep + entry.name
        const name = entry.name.toLowerCase()
        const kind = kindOfFolder.get(name)
        const meant = kind
          ? undefined
          : (otherNames.get(name) ?? nearest(name, [...kinds.map(folderOf), "evals"]))
        if (kind === "skill") scanSkills(root, path, scanned, 0)
        else if (kind) scanFiles(root, kind, path)
        else if (name === "evals") scanEvals(root, path)
        else if (name.endsWith(".agent.md")) scanMarkdown(root, path, scanned, 1)
        else if (meant && !entry.isFile())
          skip(path, "this folder is not searched", `did you mean "${meant}"?`, "misspelt-folder")
        else if (formatOf(name) === "yaml" && !name.startsWith("featuresmith.")) {
          skip(
            path,
            "this file is outside the feature folders",
            "move it into agents/, workflows/ or actions/",
          )
        }
      }
    }
  }
  return withNamesakesSettled(found, limits)
}
