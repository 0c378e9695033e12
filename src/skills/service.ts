/** The `Skills` service, which `Features.layer()` provides: find, read, learn and confirm the project's skills. */
import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type { FeatureNotFound, HttpError, InvalidInput, StorageError } from "../core/errors.ts"
import type { Confidence } from "../definition/feature.ts"
import type { NewSkill } from "./edit.ts"
import type { SearchOptions } from "./search.ts"
import type { SkillDefinition, SkillMatch } from "./skill.ts"

/** Learning never replaces a skill. */
export class SkillExists extends Schema.TaggedError<SkillExists>()("SkillExists", {
  message: Schema.String,
  path: Schema.String,
}) {}

export interface Standing {
  readonly name: string
  readonly confidence: Confidence
  /** How many distinct runs have confirmed it. */
  readonly runs: number
  readonly promoted: boolean
}

export interface SkillsShape {
  /** Squad's formula over triggers and role. */
  readonly match: (task: string, role?: string) => Effect.Effect<Array<SkillMatch>>
  /** By relevance, with the config's embedding model blended in if it names one. */
  readonly search: (task: string, options?: SearchOptions) => Effect.Effect<Array<SkillMatch>, HttpError>
  /** What `skills: auto` offers for a task: up to three skills, and none if none fits. */
  readonly offer: (task: string, role?: string) => Effect.Effect<Array<SkillMatch>, HttpError>
  /** The body, or one of the files in the skill's folder. */
  readonly read: (name: string, file?: string) => Effect.Effect<string, FeatureNotFound | InvalidInput>
  /** Writes a new skill, at `low`, into the first root. */
  readonly learn: (
    skill: NewSkill,
  ) => Effect.Effect<SkillDefinition & { readonly path: string }, InvalidInput | SkillExists | StorageError>
  /** Records that the skill helped in a run. Enough distinct runs promote it. */
  readonly confirm: (
    name: string,
    evidence: { readonly runId: string; readonly note?: string | undefined },
  ) => Effect.Effect<Standing, FeatureNotFound | InvalidInput | StorageError>
  /** Raises the confidence at once, to `high` unless told otherwise. It never falls. */
  readonly promote: (name: string, to?: Confidence) => Effect.Effect<Standing, FeatureNotFound | StorageError>
}

export class Skills extends Context.Service<Skills, SkillsShape>()("featuresmith/Skills") {}
