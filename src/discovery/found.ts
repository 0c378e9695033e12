/** What a scan finds. */
import type { Finding } from "../core/finding.ts"
import type { FeatureId } from "../core/kinds.ts"
import type { Root } from "./roots.ts"

export interface FeatureFile extends FeatureId {
  readonly path: string
  readonly root: Root
  readonly size: number
  /** Changes whenever the file does. Empty while the file is so new that a further edit might not show. */
  readonly stamp: string
}

/** A file that shares its name with others in its root, and the name by which it, or its copy, is known. */
export interface Namesake {
  readonly file: FeatureFile
  readonly knownAs: string
}

export interface Scan {
  /** In order of precedence. */
  readonly files: Array<FeatureFile>
  /** They are read only to be checked or run, so that a thousand cases slow no other start. */
  readonly evals: Array<Omit<FeatureFile, "kind" | "size" | "stamp">>
  readonly namesakes: Array<Namesake>
  /** What was passed over, and why. */
  readonly notes: Array<{ readonly path: string; readonly finding: Finding }>
  /** Every folder in which a change could alter this scan. */
  readonly folders: Array<string>
}
