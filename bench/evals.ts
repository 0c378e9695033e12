/** `npm run bench:evals`: replaying an eval, beside promptfoo from its cache if `BENCH_PROMPTFOO` names its program. */
import { rmSync } from "node:fs"
import { join } from "node:path"
import { sentence, writeFiles } from "./fixtures.ts"
import { bin, interleave, prepare, projects, showMillis, timeProcess } from "./harness.ts"

const url = await prepare()
const promptfoo = process.env.BENCH_PROMPTFOO
Object.assign(process.env, {
  PROMPTFOO_CONFIG_DIR: join(projects, "promptfoo"),
  PROMPTFOO_DISABLE_TELEMETRY: "1",
  PROMPTFOO_DISABLE_UPDATE: "1",
  PROMPTFOO_DISABLE_SHARING: "1",
})

console.log("| Cases | featuresmith | promptfoo | Ratio |\n|---|---|---|---|")
for (const count of [1000, 10_000]) {
  const prompts = Array.from({ length: count }, (_, i) => sentence(i, 30))
  const provider = { id: "openai:chat:mock", config: { apiBaseUrl: url, apiKey: "none" } }
  const tests = prompts.map((prompt) => ({ vars: { prompt }, assert: [{ type: "contains", value: "word" }] }))
  const project = writeFiles(join(projects, `evals-${count}`), [
    ["featuresmith.yml", JSON.stringify({ backends: { local: { url, model: "mock" } } })],
    ["features/agents/asker.yml", 'prompt: "Answer: {prompt}"'],
    ["features/evals/asker.yml", "agent: asker\ncases: cases.jsonl"],
    [
      "features/evals/cases.jsonl",
      prompts.map((input) => JSON.stringify({ input, expect: { text: "word" } })).join("\n"),
    ],
    [
      "promptfooconfig.json",
      JSON.stringify({ prompts: ["Answer: {{prompt}}"], providers: [provider], tests }),
    ],
  ])
  const ours = (mode: string): number =>
    timeProcess([bin, "eval", mode], new RegExp(`${count} of ${count} cases`), project)
  const theirs = (): number =>
    timeProcess(
      [promptfoo ?? "", "eval", "--no-table", "--no-write", "--no-progress-bar"],
      new RegExp(`${count.toLocaleString("en")} passed`),
      project,
    )
  ours("--record")
  // The first round fills promptfoo's cache.
  const contenders = ["featuresmith", ...(promptfoo && count === 1000 ? ["promptfoo"] : [])]
  const [own = NaN, peer] = (
    await interleave(contenders, { warmUps: 1, rounds: 5 }, (name) =>
      name === "promptfoo" ? theirs() : ours("--replay"),
    )
  ).values()
  console.log(
    `| ${count.toLocaleString("en")} | ${showMillis(own)} | ${peer ? `${showMillis(peer)} | ${(peer / own).toFixed(1)}x` : "not run |"} |`,
  )
}
rmSync(projects, { recursive: true })
