/** Imported before anything that an older Node cannot even load. */
const [major = 0, minor = 0] = process.versions.node.split(".").map(Number)

export const nodeTooOld: string | undefined =
  major > 22 || (major === 22 && minor >= 19)
    ? undefined
    : `featuresmith needs Node 22.19 or later, and this is ${process.versions.node}.`
