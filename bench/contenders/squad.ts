import { SkillRegistry } from "@bradygaster/squad-sdk/skills"
import type { Contender } from "../work.ts"

export const registry: Contender["registry"] = () => new SkillRegistry()
