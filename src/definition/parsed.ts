/** What is known of one file. */
import type { Finding } from "../core/finding.ts"
import type { Definition } from "./feature.ts"

export interface Parsed {
  /** May be present beside errors, so that its references are checked in the same pass. */
  readonly definition?: Definition | undefined
  /** A module that scripts import, or a note beside agents, which is not a feature. */
  readonly helper?: boolean
  /** For Python: it is such a module if a script beside it has its name among its `imports`. */
  readonly importable?: true | undefined
  /** Absent where it imports nothing that has to be looked for. */
  readonly imports?: ReadonlyArray<string> | undefined
  readonly findings: ReadonlyArray<Finding>
}
