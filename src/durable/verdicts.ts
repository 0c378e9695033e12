/** A person's answer to a request, as a run stores it. */
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import type { Secrets } from "../discovery/secrets.ts"
import { Verdict } from "../execution/approval.ts"
import { decode, encode } from "./codec.ts"
import { flag, type RunEntry } from "./entries.ts"
import type { History } from "./history.ts"

export const verdictEntry = (verdict: Verdict, secrets: Secrets): RunEntry =>
  verdict === true ? flag : { _tag: "Value", value: encode(verdict, secrets) }

export const verdictIn = (history: History, key: string, secrets: Secrets): Verdict | undefined => {
  if (history.get(key, "Flag")) return true
  const text = history.get(key, "Value")?.value
  const stored = text === undefined ? undefined : Result.getOrUndefined(decode(text, secrets))
  return Schema.is(Verdict)(stored) ? stored : undefined
}
