/** Projects on the packed build, and ways to time work in them. */
import { Client } from "@modelcontextprotocol/client"
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio"
import { Effect } from "effect"
import { join } from "node:path"
import { writeFiles } from "./fixtures.ts"
import { bin, median, prepare, projects } from "./harness.ts"

const modelUrl = await prepare()
// The packed build is there only now.
const { Features } = await import("featuresmith")

let made = 0
export const project = (files: Iterable<readonly [string, string]>, config = ""): string =>
  writeFiles(join(projects, `p${++made}`), [
    ["featuresmith.yml", `backends: { local: { url: "${modelUrl}" } }\n${config}`],
    ...files,
  ])

/** The median of five, after one that does not count. */
export const time = async (work: (i: number) => unknown): Promise<number> => {
  const samples: Array<number> = []
  for (let i = 0; i < 6; i++) {
    const started = performance.now()
    await work(i)
    samples.push(performance.now() - started)
  }
  return median(samples.slice(1))
}

export type Run = (effect: Effect.Effect<unknown, unknown, InstanceType<typeof Features>>) => Promise<unknown>
export const inLayer = <A>(cwd: string, use: (run: Run) => Promise<A>, watch = false): Promise<A> =>
  Effect.flatMap(Effect.context(), (context) =>
    Effect.promise(() => use(Effect.runPromiseWith(context))),
  ).pipe(Effect.provide(Features.layer({ cwd, watch })), Effect.runPromise)

export const overMcp = async (
  cwd: string,
  use: (client: Client) => Promise<number>,
  flags: ReadonlyArray<string> = [],
): Promise<number> => {
  const client = new Client({ name: "bench", version: "1" })
  await client.connect(
    new StdioClientTransport({
      command: process.execPath,
      args: [bin, "mcp", ...flags],
      cwd,
      maxBufferSize: Infinity,
    }),
  )
  return use(client).finally(() => client.close())
}
