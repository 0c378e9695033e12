/**
 * How well skill search ranks. The data folder holds `skills.jsonl`, of `{ id, name, description }`, and a file
 * of queries, of `{ query, relevant: [id] }`. A query with no relevant skill should be offered none.
 *
 *     npm run bench:skills -- DATA [--queries dev.jsonl] [--embeddings URL --model NAME]
 */
import { Effect } from "effect"
import { Features, Skills } from "featuresmith"
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join, resolve } from "node:path"
import { parseArgs } from "node:util"

const { positionals, values } = parseArgs({
  allowPositionals: true,
  options: {
    queries: { type: "string", default: "dev.jsonl" },
    embeddings: { type: "string" },
    model: { type: "string", default: "all-MiniLM-L6-v2" },
  },
})
const [data] = positionals
if (data === undefined) throw new Error("Name the data folder")

const readLines = <Row>(file: string): Array<Row> =>
  readFileSync(resolve(data, file), "utf8")
    .trim()
    .split("\n")
    .map((line): Row => JSON.parse(line))
const skills = readLines<{ id: string; name: string; description: string }>("skills.jsonl")
const queries = readLines<{ query: string; relevant: Array<string> }>(values.queries)

const cwd = mkdtempSync(join(tmpdir(), "skill-search-"))
for (const { id, name, description } of skills) {
  mkdirSync(join(cwd, "features", "skills", id), { recursive: true })
  writeFileSync(
    join(cwd, "features", "skills", id, "SKILL.md"),
    `---\n${JSON.stringify({ name, description })}\n---\n-`,
  )
}
if (values.embeddings) {
  writeFileSync(
    join(cwd, "featuresmith.yml"),
    JSON.stringify({ backends: { local: { url: values.embeddings } }, embeddings: { model: values.model } }),
  )
}

const outcomes = await Effect.forEach(
  queries,
  Effect.fnUntraced(function* ({ query, relevant }) {
    const service = yield* Skills
    const ranked = yield* service.search(query, { limit: skills.length })
    const offered = yield* service.offer(query)
    return {
      answerable: relevant.length > 0,
      rank: ranked.findIndex(({ skill }) => relevant.includes(skill.id)) + 1 || Infinity,
      offered: offered.length,
      offeredRight: offered.some(({ skill }) => relevant.includes(skill.id)),
    }
  }),
).pipe(Effect.provide(Features.layer({ cwd })), Effect.runPromise)
rmSync(cwd, { recursive: true })

const mean = (rows: typeof outcomes, value: (row: (typeof outcomes)[number]) => number | boolean): string =>
  (rows.reduce((sum, row) => sum + Number(value(row)), 0) / rows.length).toFixed(3)
const answerable = outcomes.filter((row) => row.answerable)
const unanswerable = outcomes.filter((row) => !row.answerable)

console.log(`${skills.length} skills, ${values.embeddings ? `with ${values.model}` : "without a model"}`)
if (answerable.length > 0) {
  console.log(
    `${answerable.length} queries: recall@1 ${mean(answerable, ({ rank }) => rank <= 1)}, recall@5 ${mean(answerable, ({ rank }) => rank <= 5)}, MRR ${mean(answerable, ({ rank }) => 1 / rank)}`,
  )
  console.log(
    `skills: auto offers ${mean(answerable, ({ offered }) => offered)} skills on average, and the right one for ${mean(answerable, ({ offeredRight }) => offeredRight)} of them`,
  )
}
if (unanswerable.length > 0) {
  console.log(
    `${unanswerable.length} queries that no skill fits: ${mean(unanswerable, ({ offered }) => offered)} skills offered on average`,
  )
}
