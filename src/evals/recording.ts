/** The file beside an eval that holds its replies and its baseline. */
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import { appendFileSync, readFileSync, rmSync } from "node:fs"
import { join } from "node:path"
import type { StorageError } from "../core/errors.ts"
import { messageOf, parseJson } from "../core/text.ts"
import type { Config } from "../discovery/config.ts"
import { digest } from "../platform/digest.ts"
import { makeStateFile, statOf, storageError, writeAtomically } from "../platform/files.ts"
import { Trial } from "./report.ts"

/** One thing that a trial has asked of the outside, and the answer. */
export const Exchange = Schema.Struct({
  /** A digest of all that was asked, but for the model's name. */
  key: Schema.String,
  /** Tells equal requests of branches that run at once apart: the key of the one that its branch made before. */
  after: Schema.optionalKey(Schema.String),
  /** Names what is in `shared`: an agent's system message, tools and settings, or a server's tools. */
  shared: Schema.optionalKey(Schema.String),
  model: Schema.optionalKey(Schema.String),
  /** For people: what is new in it since the reply before. */
  sent: Schema.optionalKey(Schema.Unknown),
  got: Schema.optionalKey(Schema.Unknown),
  error: Schema.optionalKey(Schema.Unknown),
  /** The trial gave it up after `millis`, as on a time-out. */
  abandoned: Schema.optionalKey(Schema.Boolean),
  millis: Schema.optionalKey(Schema.Number),
})
export type Exchange = typeof Exchange.Type

const RecordedCase = Schema.Struct({
  name: Schema.String,
  /** From its input, so that a case keeps its replies when it is renamed or moved. */
  id: Schema.String,
  /** A digest of what it is judged by. */
  measure: Schema.String,
  trials: Schema.Array(Schema.Struct({ ...Trial.fields, exchanges: Schema.Array(Exchange) })),
})
export type RecordedCase = typeof RecordedCase.Type

const Recording = Schema.Struct({
  format: Schema.Literal(1),
  /** A digest of each file that the requests were made from, by which a miss is explained. */
  files: Schema.Record(Schema.String, Schema.String),
  shared: Schema.Record(Schema.String, Schema.Unknown),
  cases: Schema.Array(RecordedCase),
})
export type Recording = typeof Recording.Type

export const recordingPath = (evalPath: string): string => evalPath.replace(/\.\w+$/, ".recording.json")

const decode = Schema.decodeUnknownSync(Schema.fromJsonString(Recording))

const inFile = <A>(path: string, work: () => A): Effect.Effect<A, StorageError> =>
  Effect.try({ try: work, catch: (cause) => storageError(path, messageOf(cause)) })

export const readRecording = (path: string): Effect.Effect<Recording | undefined, StorageError> =>
  inFile(path, () => statOf(path) && decode(readFileSync(path, "utf8").trimStart()))

/** What is short stays on one line. */
const layOut = (value: unknown, margin: string): string => {
  const line = JSON.stringify(value)
  if (line.length + margin.length <= 120 || !Predicate.isObjectKeyword(value)) return line
  const inner = `${margin}  `
  const members = Object.entries(value)
    .filter(([, member]) => member !== undefined)
    .map(
      ([key, member]) =>
        `${inner}${Array.isArray(value) ? "" : `${JSON.stringify(key)}: `}${layOut(member, inner)}`,
    )
  return `${line[0]}\n${members.join(",\n")}\n${margin}${line.at(-1)}`
}

export const writeRecording = (path: string, recording: Recording): Effect.Effect<void, StorageError> =>
  inFile(path, () => writeAtomically(path, `${layOut(recording, "")}\n`))

/** Replies are noted here as they come, so that a recording which does not finish has not bought them in vain. */
export interface Purchases {
  /** They are for a recording that is being made anew, so none of the old one's replies count. */
  readonly isAnew: boolean
  /** By trial. */
  readonly earlier: ReadonlyMap<string, ReadonlyArray<Exchange>>
  readonly add: (trial: string, exchange: Exchange) => void
  readonly clear: Effect.Effect<void, StorageError>
}

const anewMark = "anew"

const isPurchase = Schema.is(Schema.Tuple([Schema.String, Exchange]))

export const openPurchases = (
  name: string,
  { stateDirectory }: Config,
  anew: boolean,
): Effect.Effect<Purchases, StorageError> => {
  const path = join(stateDirectory, `bought-${digest(name)}.jsonl`)
  return inFile(path, () => {
    if (anew) rmSync(path, { force: true })
    makeStateFile(path)
    if (anew) appendFileSync(path, anewMark)
    const earlier = new Map<string, Array<Exchange>>()
    // A line may have been cut short.
    const lines = readFileSync(path, "utf8").split("\n")
    for (const [trial, exchange] of lines
      .map((line) => Result.getOrUndefined(parseJson(line)))
      .filter(isPurchase))
      earlier.set(trial, [...(earlier.get(trial) ?? []), exchange])
    return {
      isAnew: lines[0] === anewMark,
      earlier,
      add: (...purchase) => appendFileSync(path, `\n${JSON.stringify(purchase)}`),
      clear: inFile(path, () => rmSync(path, { force: true })),
    }
  })
}
