/** The work that every contender does, and what each must come up with. */

export const toolRounds = 5
export const streamChunks = 20_000
export const workflowSteps = 20
export const burst = 200

export const modelUrl: string = process.env.BENCH_MODEL_URL ?? ""
export const projects: string = process.env.BENCH_PROJECTS ?? ""

/** The tool. It counts its calls, so that a run which skips any is caught. */
export const tally = { calls: 0 }
export const add = ({ a, b }: { a: number; b: number }): number => {
  tally.calls++
  return a + b
}

export interface Skill {
  id: string
  name: string
  domain: string
  content: string
  triggers: Array<string>
  agentRoles: Array<string>
}

export interface Matcher {
  registerSkill(skill: Skill): void
  matchSkills(task: string, role: string): Array<{ score: number }>
}

/** A step that is `synced` survives a power cut; one that is `unsynced`, the end of its process. */
export type Recording = false | "synced" | "unsynced"

export const synchronous = (recording: Recording): string =>
  `PRAGMA synchronous = ${recording === "synced" ? "FULL" : "NORMAL"}`

/** What a module in `contenders/` may export. */
export interface Contender {
  /** Runs the agent with the tool, taking its text piece by piece. */
  readonly agent: (prompt: string) => Promise<string>
  /** A chain of steps that each add 1 to `n`, which starts at 0. */
  readonly workflow: (recording: Recording) => Promise<() => Promise<number>>
  /** Runs an action of the `calls` project, and gives its output. */
  readonly action: (name: string, argument: string) => Promise<string>
  /** Gives the number of features under a project's root. */
  readonly discover: (project: string) => Promise<number>
  readonly registry: () => Matcher
}
