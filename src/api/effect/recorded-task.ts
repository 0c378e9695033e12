/** A confirmation that gives no task takes it from its recorded run. */
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import { isSensitive } from "../../discovery/secrets.ts"
import type { RunsShape } from "../../durable/runs.ts"
import type { SkillsShape } from "../../skills/service.ts"

/** The prompt, or else the text among the arguments, but for those that are named like secrets. */
const taskIn = (input: unknown): string => {
  if (Predicate.isString(input)) return input
  if (Predicate.hasProperty(input, "prompt") && Predicate.isString(input.prompt)) return input.prompt
  return Object.entries(Predicate.isObjectKeyword(input) ? input : {})
    .flatMap(([name, value]) => (Predicate.isString(value) && !isSensitive(name) ? value : []))
    .join(" ")
}

export const withRecordedTasks = (skills: SkillsShape, runs: RunsShape): SkillsShape => ({
  ...skills,
  confirm: Effect.fnUntraced(function* (name, evidence) {
    if (evidence.task !== undefined || evidence.runId === undefined)
      return yield* skills.confirm(name, evidence)
    // Any id may stand for a run, whether or not one can be read under it.
    const run = yield* Effect.orElseSucceed(runs.show(evidence.runId), () => undefined)
    return yield* skills.confirm(name, { ...evidence, task: taskIn(run?.input) })
  }),
})
