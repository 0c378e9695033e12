/** A real project in a temporary folder, and the ways to run it. */
import { Effect, Exit } from "effect"
import { Features, type LayerOptions, type RunOptions } from "featuresmith"
import { type ChildProcess, spawn } from "node:child_process"
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  realpathSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs"
import { tmpdir } from "node:os"
import { dirname, join } from "node:path"
import { DatabaseSync } from "node:sqlite"
import { expect, onTestFinished } from "vitest"

export const repository = join(import.meta.dirname, "..", "..")
export const bin = join(repository, "dist", "bin.js")

export type Files = Record<string, string | Uint8Array>

/** Takes off the indentation that a template literal has from its place in the test. */
export const dedent = (text: string) => {
  const margin = /^\n( *)/.exec(text)?.[1]
  return margin === undefined
    ? text
    : text
        .slice(1)
        .replaceAll(new RegExp(`^ {0,${margin.length}}`, "gm"), "")
        .replace(/ +$/, "")
}

export interface Ended {
  status: number | null
  signal: string | null
  stdout: string
  stderr: string
}

export interface Running {
  child: ChildProcess
  output: { stdout: string; stderr: string }
  ended: Promise<Ended>
}

interface Spawning {
  stdin?: string
  env?: Record<string, string | undefined>
  cwd?: string
}

export class Project {
  readonly dir = realpathSync(mkdtempSync(join(tmpdir(), "featuresmith-")))

  constructor(files: Files) {
    onTestFinished(() => rmSync(this.dir, { recursive: true, force: true, maxRetries: 5 }))
    this.write(files)
  }

  path = (...parts: Array<string>) => join(this.dir, ...parts)
  has = (path: string) => existsSync(this.path(path))
  read = (path: string) => readFileSync(this.path(path), "utf8")
  lines = (path: string) => (this.has(path) ? this.read(path).split("\n").filter(Boolean) : [])
  remove = (path: string) => rmSync(this.path(path), { recursive: true })

  /** `actions/x.js` and the like go under `features/`. */
  write(files: Files) {
    for (const [name, content] of Object.entries(files)) {
      const path = this.path(
        /^(actions|agents|workflows|adaptaters|cmds|skills|tasks|fragments)\//.test(name) ? "features" : "",
        name,
      )
      mkdirSync(dirname(path), { recursive: true })
      writeFileSync(
        path,
        typeof content === "string" ? dedent(content).replaceAll("$DIR", this.dir) : content,
      )
    }
    return this
  }

  /** Lets programs in the project import featuresmith and Effect. */
  link() {
    mkdirSync(this.path("node_modules"), { recursive: true })
    symlinkSync(repository, this.path("node_modules", "featuresmith"))
    for (const name of ["effect", "@types", "@effect", "vitest", "zod"])
      symlinkSync(join(repository, "node_modules", name), this.path("node_modules", name))
    return this
  }

  layer = (options: LayerOptions<never> = {}) => Features.layer({ cwd: this.dir, ...options })

  use = <A, E>(effect: Effect.Effect<A, E, any>, options?: LayerOptions<never>): Promise<A> =>
    Effect.runPromise(Effect.provide(effect, this.layer(options)) as Effect.Effect<A, E>)

  run = (name: string, input?: unknown, options?: RunOptions): Promise<any> =>
    this.use(Features.run(name, input, options))

  /** The typed error of a run that must fail, and not with a defect. */
  async fail(name: string, input?: unknown, options?: RunOptions): Promise<any> {
    const exit = await this.use(Effect.exit(Effect.flip(Features.run(name, input, options))))
    if (Exit.isFailure(exit))
      expect.unreachable(`${name} did not fail with a typed error: ${JSON.stringify(exit.cause)}`)
    return exit.value
  }

  /** Each diagnostic as `severity code file:line:column`. */
  async problems(options?: LayerOptions<never>) {
    return (await this.diagnostics(options)).map(
      ({ severity, code, path, line, column }) =>
        `${severity} ${code} ${path.replace(`${this.dir}/`, "").replace(/^features\//, "")}:${line}:${column}`,
    )
  }

  diagnostics = (options?: LayerOptions<never>) =>
    this.use(
      Features.use((features) => features.diagnostics),
      options,
    )

  /** The project's own usable features, as `kind/name`. */
  async usable(options?: LayerOptions<never>) {
    const all = await this.use(
      Features.use((features) => features.list()),
      options,
    )
    return all.filter(({ builtin }) => !builtin).map(({ kind, name }) => `${kind}/${name}`)
  }

  spawn(command: string, args: Array<string>, { stdin, env, cwd = "" }: Spawning = {}): Running {
    const child = spawn(command, args, {
      cwd: this.path(cwd),
      env: { ...process.env, NODE_ENV: undefined, ...env },
    })
    const output = { stdout: "", stderr: "" }
    child.stdout.setEncoding("utf8").on("data", (text) => (output.stdout += text))
    child.stderr.setEncoding("utf8").on("data", (text) => (output.stderr += text))
    child.stdin.on("error", () => {})
    if (stdin !== undefined) child.stdin.end(stdin)
    onTestFinished(() => void child.kill("SIGKILL"))
    return {
      child,
      output,
      ended: new Promise((resolve) =>
        child.on("close", (status, signal) => resolve({ status, signal, ...output })),
      ),
    }
  }

  start = (args: Array<string>, options?: Spawning) => this.spawn(process.execPath, [bin, ...args], options)
  cli = (args: Array<string>, options?: Spawning) => this.start(args, options).ended
  node = (args: Array<string>, options?: Spawning) => this.spawn(process.execPath, args, options).ended

  async json(args: Array<string>): Promise<any> {
    const { stdout, stderr } = await this.cli([...args, "--json"])
    if (stdout === "") expect.unreachable(stderr)
    return JSON.parse(stdout)
  }

  /** What the compiler says of the project's TypeScript files, which is nothing if they are right. */
  async typeErrors() {
    const compilerOptions = {
      strict: true,
      exactOptionalPropertyTypes: true,
      noUnusedLocals: false,
      module: "nodenext",
      target: "es2024",
      lib: ["esnext"],
      types: ["node"],
      noEmit: true,
      skipLibCheck: true,
      allowImportingTsExtensions: true,
    }
    return this.write({ "tsconfig.json": JSON.stringify({ compilerOptions }) }).compile()
  }

  /** Other tests keep the cores busy, and threads and garbage collection would double its processor time. */
  async compile() {
    const tsc = join(repository, "node_modules", "typescript", "bin", "tsc")
    return (await this.node([tsc, "--singleThreaded"], { env: { GOGC: "off", GOMEMLIMIT: "1GiB" } })).stdout
  }

  sql(query: string, file = "index.db"): Array<any> {
    const database = new DatabaseSync(this.path(".featuresmith", file), { timeout: 5000 })
    try {
      return database
        .prepare(query)
        .all()
        .map((row) => ({ ...row }))
    } finally {
      database.close()
    }
  }
}

export const project = (files: Files = {}) => new Project(files)

/** A JavaScript action: its function's source, and the YAML of its header if it has one. */
export const js = (fn: string, header?: string) =>
  `${header === undefined ? "" : `/*\n# tool\n${dedent(header)}\n*/\n`}import * as fs from "node:fs"\nexport const action = ${dedent(fn)}\n`

export const python = (body: string, header?: string) =>
  `${header === undefined ? "" : `"""\n# tool\n${dedent(header)}\n"""\n`}import json, os, sys\n${dedent(body)}\n`

/** A shell script as a YAML action, whose values are $1, $2 and so on. */
export const sh = (script: string, more = "") =>
  `args: [sh, -c, ${JSON.stringify(script)}, sh]\n${dedent(more)}`

export const isAlive = (pid: number | string) => {
  try {
    process.kill(Number(pid), 0)
    // An orphan that has ended stays as a zombie where nothing reaps it.
    return !existsSync("/proc/self") || !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, "utf8"))
  } catch {
    return false
  }
}

export const eventually = <T>(read: () => T) => expect.poll(read, { timeout: 20_000, interval: 20 })

export const expectEnded = (pids: Array<string>) => eventually(() => pids.filter(isAlive)).toEqual([])
