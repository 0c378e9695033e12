import * as Command from "effect/cli/Command"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import { appendFileSync, readdirSync, readFileSync } from "node:fs"
import { basename, join, relative } from "node:path"
import { generate } from "../../codegen/generate.ts"
import { loadConfig } from "../../discovery/config.ts"
import { catalogOf } from "../../discovery/discover.ts"
import { statOf, storageError, writeAtomically } from "../../platform/files.ts"
import { packageRoot } from "../../platform/package.ts"
import { note, paint, shortPath } from "../output.ts"
import { configOptions, type Subcommand } from "../root.ts"
import { reportOn } from "./codegen.ts"

const template = join(packageRoot(), "template")

/** Each change is a file, and says what it did: nothing, if there was nothing to do. */
const change = (path: string, apply: () => string | undefined): Effect.Effect<void, Error> =>
  Effect.flatMap(Effect.try({ try: apply, catch: (cause) => storageError(path, cause) }), (done) =>
    note(`${done ? paint("green", done.padEnd(8)) : paint("dim", "kept    ")}${shortPath(path)}`),
  )

const create = (path: string, source: string): Effect.Effect<void, Error> =>
  change(path, () => {
    if (statOf(path)) return undefined
    writeAtomically(path, readFileSync(source, "utf8"), { exclusive: true })
    return "created"
  })

const addScript = (path: string): string | undefined => {
  const existed = statOf(path) !== undefined
  const text = existed ? readFileSync(path, "utf8") : '{\n  "private": true,\n  "type": "module"\n}\n'
  const manifest: Record<string, unknown> = JSON.parse(text.trimStart())
  const scripts = Predicate.isObject(manifest.scripts) ? manifest.scripts : {}
  if ("codegen" in scripts) return undefined
  const edited = `${JSON.stringify({ ...manifest, scripts: { ...scripts, codegen: "featuresmith codegen" } }, null, /^[ \t]+/m.exec(text)?.[0] ?? 2)}\n`
  writeAtomically(path, text.includes("\r\n") ? edited.replaceAll("\n", "\r\n") : edited)
  return existed ? "updated" : "created"
}

const addIgnoreRules = (path: string): string | undefined => {
  const text = statOf(path) && readFileSync(path, "utf8")
  const present = (text ?? "").split("\n").map((line) => line.trim().replace(/^\/|[/*]$/g, ""))
  const rules = [...(text === undefined ? ["node_modules/"] : []), ".featuresmith/", ".env"]
  const missing = rules.filter((rule) => !present.includes(rule.replace("/", "")))
  if (missing.length === 0) return undefined
  appendFileSync(path, `${text && !text.endsWith("\n") ? "\n" : ""}${missing.join("\n")}\n`)
  return text === undefined ? "created" : "updated"
}

export const command: Subcommand<"init"> = Command.make(
  "init",
  {},
  Effect.fnUntraced(function* () {
    const options = yield* configOptions
    const here = process.cwd()
    if (options.config === undefined && !statOf(join(here, "featuresmith.yaml")))
      yield* create(join(here, "featuresmith.yml"), join(template, "featuresmith.yml"))
    yield* change(join(here, "package.json"), () => addScript(join(here, "package.json")))
    yield* change(join(here, ".gitignore"), () => addIgnoreRules(join(here, ".gitignore")))

    const config = yield* loadConfig(options)
    const root = config.roots.find(({ origin, skillsOnly }) => origin === "project" && !skillsOnly)
    // Samples refer to each other, and would only get in the way of features that are already there.
    const isEmpty = (yield* catalogOf(config)).election.entries.every(
      ({ file }) => file.root.origin !== "project",
    )
    const samples =
      root && isEmpty ? readdirSync(join(template, "features"), { recursive: true, withFileTypes: true }) : []
    for (const source of samples
      .filter((entry) => entry.isFile())
      .map(({ parentPath, name }) => join(parentPath, name))
      .sort()) {
      yield* create(join(root?.path ?? here, relative(join(template, "features"), source)), source)
    }
    if (!statOf(config.bindings)) yield* reportOn(yield* generate(yield* catalogOf(config)))
    const next = samples.length > 0 ? "npx featuresmith run welcome Ada" : "npx featuresmith list"
    yield* note(
      `\nTry:  ${next}\nThen import { actions, agents, workflows } from "./${basename(config.bindings)}"`,
    )
  }),
).pipe(Command.withDescription("Set up a project, overwriting nothing"))
