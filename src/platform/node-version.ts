/** Imported before anything that an older Node cannot even load. */
const [major = 0, minor = 0, patch = 0] = process.versions.node.split(".").map(Number)

/** Whether this Node is at least that one. */
const isFrom = (...[a, b, c = 0]: [number, number, number?]): boolean =>
  (major - a || minor - b || patch - c) >= 0

export const nodeTooOld: string | undefined = isFrom(22, 19)
  ? undefined
  : `featuresmith needs Node 22.19 or later, and this is ${process.versions.node}.`

/** Once any `load` hook is registered, these give each CommonJS module that is imported a makeshift `require`. */
export const hooksSpoilCommonJs: boolean = !(major === 22
  ? isFrom(22, 22, 3)
  : major === 24
    ? isFrom(24, 11, 1)
    : isFrom(25, 1))
