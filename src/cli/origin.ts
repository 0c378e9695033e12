/** What a recorded run keeps of its command line, so that another process can start it again. */
import { relative, resolve } from "node:path"
import type { Config } from "../discovery/config.ts"
import { decode, encode } from "../durable/codec.ts"
import type { RunOptions } from "../execution/call.ts"

export interface CommandLine {
  /** `kind/name` */
  readonly feature: string
  readonly input: unknown
  readonly options: RunOptions
  readonly cwd: string
  readonly features: ReadonlyArray<string> | undefined
}

const mapPaths = (line: CommandLine, map: (path: string) => string): CommandLine => ({
  ...line,
  cwd: map(line.cwd),
  features: line.features?.map(map),
})

/** Paths are kept relative to the project, which may then move. */
export const writeOrigin = (line: CommandLine, { directory }: Config): string | undefined =>
  encode(mapPaths(line, (path) => relative(directory, path)))

export const readOrigin = (text: string, { directory }: Config): CommandLine =>
  mapPaths(decode<CommandLine>(text), (path) => resolve(directory, path))
