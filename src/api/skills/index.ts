/** `featuresmith/skills`: Squad's skills API, synchronous and with its shapes. */
export type { Confidence } from "../../definition/feature.ts"
export type { Diagnostic } from "../../core/finding.ts"
export { type LoadOptions, loadSkillsFromDirectory, parseFrontmatter, parseSkillFile } from "./load.ts"
export { SkillRegistry } from "./registry.ts"
export type { SearchOptions } from "../../skills/search.ts"
export type { SkillDefinition, SkillMatch } from "../../skills/skill.ts"
