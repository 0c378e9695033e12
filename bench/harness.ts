/** Setting a run up, and taking turns. */
import assert from "node:assert/strict"
import { type ChildProcess, execFileSync, fork, spawnSync } from "node:child_process"
import { once } from "node:events"
import { existsSync, globSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { stripTypeScriptTypes } from "node:module"
import { dirname, join } from "node:path"
import type { Tasks } from "./tasks.ts"

const here = import.meta.dirname
export const packed: string = join(here, "node_modules", "featuresmith")
export const bin: string = join(packed, "dist", "bin.js")
/** Inside this package, so that the projects can import the packed build. */
export const projects: string = join(here, ".projects")

const reply = async (child: ChildProcess): Promise<unknown> => {
  const stop = new AbortController()
  if (!child.connected) throw new Error(`${child.spawnargs.at(-1)} has failed`)
  const died = once(child, "exit", stop).then(() =>
    Promise.reject(new Error(`${child.spawnargs.at(-1)} failed`)),
  )
  const [message] = await Promise.race([once(child, "message", stop), died]).finally(() => stop.abort())
  return message
}

/** LangGraph's store is a native module. If it cannot be built for this Node, its cell says so. */
const buildNativePeer = (): void => {
  const opening = ["-e", 'require("better-sqlite3")(":memory:")']
  if (spawnSync(process.execPath, opening, { cwd: here }).status === 0) return
  // npm may be set to use the headers of the system's Node. The `node` package keeps its own in a dependency.
  const home = join(dirname(process.execPath), "..")
  const [headers] = globSync("{.,node_modules/*}/include/node/node.h", { cwd: home })
  const nodedir = headers && { npm_config_nodedir: join(home, headers, "../../..") }
  spawnSync("npm", ["rebuild", "better-sqlite3"], { cwd: here, env: { ...process.env, ...nodedir } })
}

/** Installs the peers and the packed build, and starts the model server, whose URL it returns. */
export const prepare = async (): Promise<string> => {
  const quiet = { cwd: here, encoding: "utf8", stdio: ["ignore", "pipe", "inherit"] } as const
  if (!existsSync(join(here, "node_modules", "ai"))) execFileSync("npm", ["ci", "--ignore-scripts"], quiet)
  buildNativePeer()
  for (const folder of [packed, projects]) {
    rmSync(folder, { recursive: true, force: true })
    mkdirSync(folder)
  }
  const tarball = execFileSync(
    "npm",
    ["pack", "--silent", "--pack-destination", projects, ".."],
    quiet,
  ).trim()
  execFileSync("tar", ["xzf", join(projects, tarball), "--strip-components=1", "-C", packed])

  const server = fork(join(here, "model-server.ts"))
  const url = `http://127.0.0.1:${String(await reply(server))}/v1`
  server.unref()
  server.channel?.unref()
  Object.assign(process.env, {
    BENCH_MODEL_URL: url,
    BENCH_PROJECTS: projects,
    // The interpreter itself: a version manager's shim would flatter the spare.
    BENCH_PYTHON: execFileSync(
      process.env.BENCH_PYTHON ?? "python3",
      ["-c", "import sys; print(sys.executable)"],
      quiet,
    ).trim(),
    DO_NOT_TRACK: "1",
    MASTRA_TELEMETRY_DISABLED: "1",
    OPENAI_AGENTS_DISABLE_TRACING: "1",
    LANGSMITH_TRACING: "false",
  })
  return url
}

export interface Worker {
  readonly ask: <Name extends keyof Tasks>(name: Name, ...args: Parameters<Tasks[Name]>) => Promise<number>
  readonly stop: () => void
}

/** One that cannot start fails when it is asked. */
export const startWorker = async (contender: string): Promise<Worker> => {
  const child = fork(join(here, "tasks.ts"), [contender]).on("error", () => {})
  await reply(child).catch(() => {})
  return {
    ask: async (...task) => {
      child.send(task)
      return Number(await reply(child))
    },
    stop: () => child.connected && child.disconnect(),
  }
}

export const stripFile = (from: string, to: string): void => {
  mkdirSync(dirname(to), { recursive: true })
  writeFileSync(to, stripTypeScriptTypes(readFileSync(from, "utf8")).replace(/\.ts(?=["`])/g, ".js"))
}

/** A JavaScript copy of a program, whose start does not include loading Node's TypeScript support. */
export const withoutTypes = (program: string, imported: ReadonlyArray<string>): string => {
  const copyOf = (file: string): string => join(projects, "js", file.replace(/ts$/, "js"))
  for (const file of [program, ...imported]) stripFile(join(here, file), copyOf(file))
  return copyOf(program)
}

/** The wall time of a whole Node process, whose output is checked. */
export const timeProcess = (args: ReadonlyArray<string>, expected: RegExp, cwd: string = here): number => {
  const started = performance.now()
  const { stdout, stderr } = spawnSync(process.execPath, args, {
    cwd,
    encoding: "utf8",
    stdio: ["ignore", "pipe", "pipe"],
    maxBuffer: Infinity,
  })
  const millis = performance.now() - started
  assert.match(stdout + stderr, expected)
  return millis
}

export const median = (samples: ReadonlyArray<number>): number =>
  samples.toSorted((a, b) => a - b)[samples.length >> 1] ?? NaN

/**
 * Medians by contender. They take turns in rotating order, and the first `warmUps` rounds do not count. The first is
 * ours. Any other that fails is out, with NaN.
 */
export const interleave = async (
  contenders: ReadonlyArray<string>,
  { warmUps, rounds }: { readonly warmUps: number; readonly rounds: number },
  measure: (contender: string) => number | Promise<number>,
): Promise<Map<string, number>> => {
  const samples = new Map(contenders.map((name) => [name, new Array<number>()]))
  for (let round = 0; round < warmUps + rounds; round++) {
    const first = round % contenders.length
    for (const name of [...contenders.slice(first), ...contenders.slice(0, first)]) {
      try {
        samples.get(name)?.push(await measure(name))
      } catch (cause) {
        if (name === contenders[0]) throw cause
        samples.delete(name)
      }
    }
  }
  return new Map(contenders.map((name) => [name, median(samples.get(name)?.slice(warmUps) ?? [])]))
}

export const showMillis = (millis: number): string =>
  millis < 1 ? `${Number((millis * 1000).toPrecision(3))} µs` : `${Number(millis.toPrecision(3))} ms`
