import { SkillRegistry } from "featuresmith/skills"
import type { Contender } from "../work.ts"

export const registry: Contender["registry"] = () => new SkillRegistry()
