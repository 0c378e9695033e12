import * as Effect from "effect/Effect"
import * as ManagedRuntime from "effect/ManagedRuntime"
import * as Stream from "effect/Stream"
import { Features } from "featuresmith"
import { join } from "node:path"
import { type Contender, projects } from "../work.ts"

const cwd = join(projects, "calls")
const { actions, agents, workflows } = await import(join(cwd, "features.gen.js"))
const runtime = ManagedRuntime.make(Features.layer({ cwd }))

export const agent: Contender["agent"] = async (prompt) => {
  let text = ""
  const take = Stream.runForEachArray((events: ReadonlyArray<{ _tag: string; text?: string }>) =>
    Effect.sync(() => {
      for (const event of events) if (event._tag === "Text") text += event.text
    }),
  )
  await runtime.runPromise(take(Features.events(agents.assistant({ prompt }))))
  return text
}

export const workflow: Contender["workflow"] = async (recording) => {
  const own =
    recording === "unsynced"
      ? ManagedRuntime.make(Features.layer({ config: join(cwd, "unsynced.yml") }))
      : runtime
  return async () => {
    const run = workflows.chain({ n: 0 })
    return (await own.runPromise(recording ? Features.durable(crypto.randomUUID())(run) : run)).n
  }
}

export const action: Contender["action"] = (name, text) => runtime.runPromise(actions[name]({ text }))
