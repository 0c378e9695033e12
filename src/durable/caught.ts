/** A failure that a `catch` has taken, as a run records it, and what a redo makes of it. */
import type { Caught, Deed } from "../execution/journal.ts"
import { pathTo, type WorkEntry } from "./entries.ts"
import type { History } from "./history.ts"
import type { Session } from "./session.ts"

const workAt = (history: History, path: string): Array<WorkEntry> => [
  ...[history.get(path, "Work") ?? []].flat(),
  ...Array.from(history.childrenOf(path), (child) => workAt(history, child)).flat(),
]

const runsAgain = ({ redo }: WorkEntry): boolean => redo === "afresh" || redo === "through"

/** The keys of the failures that a `catch` has taken of the step at `path`, or of its block. */
export const caughtIn = (history: History, path: string): Array<string> =>
  [...history.childrenOf(path)].filter((child) => history.get(child, "Work")?.kind === "caught")

export const caughtAt = (
  session: Session,
  path: string,
  name: string,
  basis: () => unknown,
  step: string,
): Caught => {
  const { ledger, digests } = session
  const key = pathTo(path, name)
  const keep = (error: unknown): void => {
    if (error === undefined) return ledger.put(key, undefined)
    const [order, input, result] = [ledger.nextOrder(), digests.of(basis()), ledger.save(error)]
    ledger.put(key, { _tag: "Work", kind: "caught", name, order, input, result })
  }
  const entry = ledger.history.get(key, "Work")
  if (entry?.result === undefined) return { known: undefined, isRedone: false, keep }
  const { result } = entry
  const isRedone =
    (entry.redo === "check" && entry.input !== digests.of(basis())) ||
    workAt(ledger.history, path).some(runsAgain)
  if (entry.redo && !isRedone) ledger.put(key, { ...entry, order: ledger.nextOrder(), redo: undefined })
  return { known: session.orHalt(ledger.load(result, session.standInsOf(step))), isRedone, keep }
}

/** `step` is what a redo calls the work at `path`. */
export const deedsAt = (
  history: History,
  path: string,
  step = "",
  isKept = true,
): Array<Omit<Deed, "stop">> => {
  const entry = history.get(path, "Work")
  const name = entry?.label ?? step
  if (entry?.result !== undefined && /^(action|cmd|tool)$/.test(entry.kind))
    return [{ name, isKept: isKept && !runsAgain(entry) }]
  return Array.from(history.childrenOf(path), (child) =>
    deedsAt(history, child, name, isKept && entry?.redo !== "afresh"),
  ).flat()
}
