/** Skills in six steps: load, register, match, learn, match again, and grow in confidence. */
import { Effect } from "effect"
import { Features, Skills } from "featuresmith"
import { loadSkillsFromDirectory, parseSkillFile, SkillRegistry } from "featuresmith/skills"
import { cpSync, mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"

// The last step edits a skill, so the walk happens in a copy.
const project = mkdtempSync(join(tmpdir(), "skills-"))
const folder = join(project, "features", "skills")
cpSync(join(import.meta.dirname, "skills"), folder, { recursive: true })

const icons = { low: "🔴", medium: "🟡", high: "🟢" }
const registry = new SkillRegistry()
const showMatches = (task: string, role: string): void => {
  console.log(`  "${task}" as ${role}`)
  for (const { skill, score, reason } of registry.matchSkills(task, role)) {
    console.log(`    ${skill.name}: ${Math.round(score * 100)}% (${reason})`)
  }
}

console.log("1. Load")
const loaded = loadSkillsFromDirectory(folder)
for (const { name, confidence = "low", triggers } of loaded)
  console.log(`  ${icons[confidence]} ${name}: ${triggers.join(", ")}`)

console.log("2. Register")
for (const skill of loaded) registry.registerSkill(skill)
console.log(`  ${registry.size} skills`)

console.log("3. Match")
showMatches("Tighten the types and generics in the cache", "developer")
showMatches("Add tests for the REST endpoint", "tester")

console.log("4. Learn")
const learned = parseSkillFile(
  "typed-errors",
  "---\nname: Typed errors\ntriggers: [error, failure]\n---\nReturn failures as values.",
)
if (learned) registry.registerSkill(learned)
console.log(`  ${learned?.name}`)

console.log("5. Match again")
showMatches("Handle the upload's errors", "developer")

console.log("6. Confirm")
await Effect.gen(function* () {
  const skills = yield* Skills
  for (const runId of ["mon", "mon", "tue", "wed", "thu", "fri"]) {
    const { confidence, runs } = yield* skills.confirm("strict-types", { runId })
    console.log(`  ${runId}: ${icons[confidence]} ${confidence}, distinct runs: ${runs}`)
  }
}).pipe(Effect.provide(Features.layer({ cwd: project })), Effect.runPromise)

rmSync(project, { recursive: true })
