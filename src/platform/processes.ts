/**
 * Child processes that cannot outlive their purpose. Each leads a process group, which interruption ends as a
 * whole. A group is out of reach of the terminal's Ctrl-C, so a watchdog ends it if this process dies first.
 */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import type * as Scope from "effect/Scope"
import { type ChildProcess, spawn, type SpawnOptions, spawnSync } from "node:child_process"
import { readdirSync, readFileSync } from "node:fs"
import { Socket } from "node:net"

export const isWindows: boolean = process.platform === "win32"

/** Stdin is closed: a child that read ours would hang, or eat a protocol. */
export const inOwnGroup: SpawnOptions = {
  detached: !isWindows,
  windowsHide: true,
  stdio: ["ignore", "pipe", "pipe"],
}

/** Whether a child and its pipes keep this process alive. */
export const holdOpen = (child: ChildProcess, held: boolean): void => {
  for (const handle of [child, ...child.stdio.filter((stream) => stream instanceof Socket)])
    handle[held ? "ref" : "unref"]()
}

/** Descendants that left the group, where the system lists them (Linux). */
const descendants = (pid: number): Array<number> =>
  Result.getOrElse(
    Result.try(() =>
      readdirSync(`/proc/${pid}/task`).flatMap(
        (task) => readFileSync(`/proc/${pid}/task/${task}/children`, "utf8").match(/\d+/g) ?? [],
      ),
    ),
    () => [],
  ).flatMap((child) => [Number(child), ...descendants(Number(child))])

const signalAll = (pids: ReadonlyArray<number>, signal: NodeJS.Signals): void =>
  pids.forEach((pid) => Result.try(() => process.kill(pid, signal)))

const orNothing = <A>(read: () => Array<A>): Array<A> => Result.getOrElse(Result.try(read), () => [])

/** Those of a leader's session, such as a shell's jobs, which have groups of their own (Linux). */
const inSessionOf = (leader: number): Array<number> =>
  orNothing(() => readdirSync("/proc"))
    .filter((name) => /^\d+$/.test(name))
    .filter((pid) => {
      // After the name in brackets come the state, the parent, the group and the session.
      const fields = orNothing(() =>
        readFileSync(`/proc/${pid}/stat`, "utf8")
          .replace(/^.*\) /s, "")
          .split(" "),
      )
      return Number(fields[3]) === leader
    })
    .map(Number)

/** What a child that was spawned `inOwnGroup` leaves in the background ends when the child does. */
export const endingItsJobs = (child: ChildProcess): ChildProcess =>
  child.once("exit", () => {
    const { pid } = child
    if (pid !== undefined && !isWindows) signalAll([-pid, ...inSessionOf(pid)], "SIGKILL")
  })

const graceMillis = 1000

// Each line is the list of live groups. The pipe closes when this process ends, however it does.
const watchdogScript =
  'while read -r line; do groups=$line; done; for g in $groups; do kill -s KILL -- "-$g"; done'

export interface ProcessesShape {
  /** Takes charge of the child that `launch` spawns `inOwnGroup`. */
  readonly start: (launch: () => ChildProcess) => ChildProcess
  /** Ends a child and all that it started: SIGTERM, then SIGKILL. */
  readonly end: (child: ChildProcess) => Effect.Effect<void>
}

export class Processes extends Context.Service<Processes, ProcessesShape>()("featuresmith/Processes") {}

export const makeProcesses: Effect.Effect<ProcessesShape, never, Scope.Scope> = Effect.gen(function* () {
  const live = new Set<ChildProcess>()
  let watchdog: ChildProcess | undefined

  const report = (): void => {
    if (isWindows) return
    if (watchdog === undefined) {
      watchdog = spawn("/bin/sh", ["-c", watchdogScript], {
        detached: true,
        stdio: ["pipe", "ignore", "ignore"],
        env: {},
        cwd: "/",
      })
      watchdog.on("error", () => {}).stdin?.on("error", () => {})
      holdOpen(watchdog, false)
    }
    watchdog.stdin?.write(`${Array.from(live, ({ pid }) => pid).join(" ")}\n`)
  }

  const closed = (child: ChildProcess): Effect.Effect<unknown> =>
    Effect.callback<void>((resume) => {
      if (live.has(child)) child.once("close", () => resume(Effect.void))
      else resume(Effect.void)
    }).pipe(Effect.interruptible, Effect.timeoutOption(graceMillis))

  const end = Effect.fnUntraced(function* (child: ChildProcess) {
    const { pid } = child
    if (pid === undefined || !live.has(child)) return
    if (isWindows) return void spawnSync("taskkill", ["/pid", String(pid), "/t", "/f"], { windowsHide: true })
    const targets = [-pid, ...descendants(pid)]
    child.stdout?.resume()
    child.stderr?.resume()
    signalAll(targets, "SIGTERM")
    yield* closed(child)
    signalAll(targets, "SIGKILL")
    for (const stream of child.stdio) stream?.destroy()
    yield* closed(child)
  })

  yield* Effect.addFinalizer(() =>
    Effect.forEach([...live], end, { concurrency: "unbounded" }).pipe(
      Effect.andThen(Effect.sync(() => watchdog?.stdin?.end())),
    ),
  )

  return {
    end,
    start: (launch) => {
      // The watchdog comes first, so that a child is unguarded only until its spawn returns an id.
      if (watchdog === undefined) report()
      const child = launch()
      if (child.pid === undefined) return child
      live.add(child)
      report()
      return child.once("close", () => {
        live.delete(child)
        report()
      })
    },
  }
})
