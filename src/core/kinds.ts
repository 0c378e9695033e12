/** The kinds of feature, and how one is named. */

export const kinds = ["action", "agent", "workflow", "adaptater", "cmd", "skill"] as const
export type Kind = (typeof kinds)[number]

/** The folder that holds a kind, which is also the name of its group in the bindings. */
export const folderOf = (kind: Kind): string => `${kind}s`

export interface FeatureId {
  readonly kind: Kind
  readonly name: string
}

export const keyOf = (id: FeatureId): string => `${id.kind}/${id.name}`
