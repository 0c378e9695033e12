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
  /** The task that this confirmation kept, as it was kept. */
  readonly task?: string
}

/** Needs a run, a task or both. */
export interface Confirmation {
  readonly runId?: string | undefined
  /** What the skill helped with. Default: the input of the recorded run, if there is one. `""` keeps none. */
  readonly task?: string | undefined
  readonly note?: string | undefined
}

export interface KeptTask {
  readonly id: number
  readonly skill: string
  readonly task: string
  readonly runId: string | undefined
  /** When it was last confirmed, in milliseconds since 1970. */
  readonly at: number
}

/** The tasks that agree with every key given. */
export interface TaskFilter {
  readonly skill?: string | undefined
  readonly id?: number | undefined
  readonly runId?: string | undefined
}

export interface LoadedSkill {
  /** The body, or the file that was asked for. */
  readonly text: string
  readonly folder: string
  /** The first fifty of the folder's other files, those nearest its top first. */
  readonly files: ReadonlyArray<string>
  /** How many more there are. */
  readonly unlisted: number
}

export interface SkillsShape {
  /** Squad's formula over triggers and role. */
  readonly match: (task: string, role?: string) => Effect.Effect<Array<SkillMatch>>
  /** By relevance, with the config's embedding model blended in if it names one. */
  readonly search: (task: string, options?: SearchOptions) => Effect.Effect<Array<SkillMatch>, HttpError>
  /** What `skills: auto` offers for a task: up to three skills, and none if none fits. */
  readonly offer: (task: string, role?: string) => Effect.Effect<Array<SkillMatch>, HttpError>
  /** What `find-skill` gives: the five most relevant of the skills that a model may use. */
  readonly find: (task: string) => Effect.Effect<Array<SkillMatch>, HttpError>
  /** What `load-skill` gives. Unlike `read`, it refuses a skill that a model may not use. */
  readonly load: (name: string, file?: string) => Effect.Effect<LoadedSkill, FeatureNotFound | InvalidInput>
  /** The body, or one of the files in the skill's folder. */
  readonly read: (name: string, file?: string) => Effect.Effect<string, FeatureNotFound | InvalidInput>
  /** Writes a new skill, at `low`, into the first root. */
  readonly learn: (
    skill: NewSkill,
  ) => Effect.Effect<SkillDefinition & { readonly path: string }, InvalidInput | SkillExists | StorageError>
  /** Records that the skill helped. Enough distinct runs promote it, and its tasks help to find it. */
  readonly confirm: (
    name: string,
    evidence: Confirmation,
  ) => Effect.Effect<Standing, FeatureNotFound | InvalidInput | StorageError>
  /** The kept tasks, by skill and then newest first. */
  readonly tasks: (filter?: TaskFilter) => Effect.Effect<Array<KeptTask>, StorageError>
  /** Erases tasks, and gives their number. Confidence stays. A filter that names nothing is refused. */
  readonly forget: (
    filter: TaskFilter | "all",
  ) => Effect.Effect<number, FeatureNotFound | InvalidInput | StorageError>
  /** Raises the confidence at once, to `high` unless told otherwise. It never falls. */
  readonly promote: (name: string, to?: Confidence) => Effect.Effect<Standing, FeatureNotFound | StorageError>
}

export class Skills extends Context.Service<Skills, SkillsShape>()("featuresmith/Skills") {}
