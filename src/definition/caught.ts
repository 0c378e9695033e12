/** What a `catch` takes, and what it shows of that as `{error}`. The checker and the runtime both go by this. */
import * as Type from "../schema/type.ts"
import type { Catch } from "./feature.ts"

/** A person's no is caught only by name: a fallback written for an outage must not do what they refused. */
export const takes = ({ only }: Catch, tag: string): boolean => only?.includes(tag) ?? tag !== "Refused"

const ofProcess = {
  exitCode: Type.union([{ is: "integer" }, { is: "literal", value: null }]),
  stdout: Type.string,
  stderr: Type.string,
}

/** By tag: the fields besides `_tag`, `message` and `step`. */
export const errorDetails: ReadonlyMap<string, Readonly<Record<string, Type.Type>>> = new Map(
  Object.entries<Record<string, Type.Type>>({
    ShellError: ofProcess,
    PythonError: ofProcess,
    HttpError: { reason: Type.string },
    IncompleteReply: { text: Type.string },
    RoundsExceeded: { last: Type.unknown },
  }),
)
