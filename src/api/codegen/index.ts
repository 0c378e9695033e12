/** `featuresmith/codegen`: from files to a catalog, and from a catalog to the bindings. No feature code runs. */
export type { Catalog } from "../../discovery/catalog.ts"
export type { ConfigOptions } from "../../discovery/config.ts"
export { generate, type Generated, type GenerateOptions } from "../../codegen/generate.ts"
export { discover } from "./discover.ts"
export { summarize } from "../../core/finding.ts"
