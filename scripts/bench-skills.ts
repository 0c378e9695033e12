/**
 * How well skill search ranks, and how fast. The data folder holds `skills.jsonl`, of `{ id, name, description }`,
 * a file of queries, of `{ query, relevant: [id] }`, and perhaps one of tasks to confirm, of `{ skill, task }`.
 * A query with no relevant skill should be offered none.
 *
 *     npm run bench:skills -- DATA [--queries dev.jsonl] [--uses uses.jsonl] [--embeddings URL --model NAME] [--scale N]
 */
import { Duration, Effect } from "effect"
import { Features, Skills } from "featuresmith"
import { execFileSync } from "node:child_process"
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join, resolve } from "node:path"
import { parseArgs } from "node:util"

const { positionals, values } = parseArgs({
  allowPositionals: true,
  options: {
    queries: { type: "string", default: "dev.jsonl" },
    uses: { type: "string", default: "uses.jsonl" },
    embeddings: { type: "string" },
    model: { type: "string", default: "all-MiniLM-L6-v2" },
    scale: { type: "string", default: "10000" },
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
const uses = existsSync(resolve(data, values.uses))
  ? readLines<{ skill: string; task: string }>(values.uses)
  : []

/** Runs `use` in a new project of these skills. */
const inProject = async <A>(
  described: typeof skills,
  use: (cwd: string) => Effect.Effect<A, unknown, Skills>,
): Promise<A> => {
  const cwd = mkdtempSync(join(tmpdir(), "skill-search-"))
  for (const { id, name, description } of described) {
    const folder = join(cwd, "features", "skills", id)
    mkdirSync(folder, { recursive: true })
    writeFileSync(join(folder, "SKILL.md"), `---\n${JSON.stringify({ name, description })}\n---\n-`)
  }
  if (values.embeddings) {
    const config = { backends: { local: { url: values.embeddings } }, embeddings: { model: values.model } }
    writeFileSync(join(cwd, "featuresmith.yml"), JSON.stringify(config))
  }
  try {
    return await use(cwd).pipe(Effect.provide(Features.layer({ cwd })), Effect.runPromise)
  } finally {
    rmSync(cwd, { recursive: true })
  }
}

/** With no run named, confidence stays as it is, and only the tasks are measured. */
const confirm = (confirmed: typeof uses) =>
  Skills.use((service) => Effect.forEach(confirmed, ({ skill, task }) => service.confirm(skill, { task })))

const outcomeOf = Effect.fnUntraced(function* ({ query, relevant }: (typeof queries)[number]) {
  const service = yield* Skills
  const ranked = yield* service.search(query, { limit: skills.length })
  const offered = yield* service.offer(query)
  return {
    relevant,
    rank: ranked.findIndex(({ skill }) => relevant.includes(skill.id)) + 1 || Infinity,
    offered: offered.length,
    offeredRight: offered.some(({ skill }) => relevant.includes(skill.id)),
  }
})
type Outcome = Effect.Success<ReturnType<typeof outcomeOf>>

const outcomesAfter = (confirmed: typeof uses, asked: typeof queries): Promise<Array<Outcome>> =>
  inProject(skills, () => Effect.andThen(confirm(confirmed), Effect.forEach(asked, outcomeOf)))

const mean = (rows: ReadonlyArray<Outcome>, value: (row: Outcome) => number | boolean): number =>
  rows.reduce((sum, row) => sum + Number(value(row)), 0) / rows.length
const mrr = (rows: ReadonlyArray<Outcome>): number => mean(rows, ({ rank }) => 1 / rank)
const isAnswerable = ({ relevant }: Pick<Outcome, "relevant">): boolean => relevant.length > 0

const report = (title: string, outcomes: ReadonlyArray<Outcome>): void => {
  const answerable = outcomes.filter(isAnswerable)
  const unanswerable = outcomes.filter((row) => !isAnswerable(row))
  const shown = (value: Parameters<typeof mean>[1], rows = answerable): string => mean(rows, value).toFixed(3)
  console.log(`\n${title}`)
  if (answerable.length > 0) {
    console.log(
      `${answerable.length} queries: recall@1 ${shown(({ rank }) => rank <= 1)}, recall@5 ${shown(({ rank }) => rank <= 5)}, MRR ${mrr(answerable).toFixed(3)}`,
    )
    console.log(
      `skills: auto offers ${shown(({ offered }) => offered)} skills on average, and the right one for ${shown(({ offeredRight }) => offeredRight)} of them`,
    )
  }
  if (unanswerable.length > 0) {
    console.log(
      `${unanswerable.length} queries that no skill fits: ${shown(({ offered }) => offered, unanswerable)} skills offered on average`,
    )
  }
}

/** Every other skill gets its tasks and the rest are asked for; then the halves change places. */
const reportHalves = async (before: ReadonlyArray<Outcome>): Promise<void> => {
  console.log("\nWith tasks for half of the skills")
  for (const half of [0, 1]) {
    const taught = new Set(skills.filter((_, i) => i % 2 === half).map(({ id }) => id))
    const isOfOthers = (row: Pick<Outcome, "relevant">): boolean =>
      isAnswerable(row) && !row.relevant.some((id) => taught.has(id))
    const outcomes = await outcomesAfter(
      uses.filter(({ skill }) => taught.has(skill)),
      queries.filter(isOfOthers),
    )
    const [was, is] = [mrr(before.filter(isOfOthers)), mrr(outcomes)]
    console.log(
      `the other half keep ${((100 * is) / was).toFixed(1)}% of their MRR: ${is.toFixed(3)} of ${was.toFixed(3)}`,
    )
  }
}

const firstSearch = `
  import { Duration, Effect } from "effect"
  import { Features, Skills } from "featuresmith"
  const [cwd, query] = process.argv.slice(1)
  const timed = Skills.use((skills) => Effect.timed(skills.search(query)))
  const [took] = await timed.pipe(Effect.provide(Features.layer({ cwd })), Effect.runPromise)
  console.log(Duration.toMillis(took))`

const percentile = (millis: ReadonlyArray<number>, share: number): string =>
  `${millis.toSorted((a, b) => a - b)[Math.floor(millis.length * share)]?.toFixed(1)} ms`

/** The skills are repeated up to `size`, each with ten of the tasks, so every word has many holders. */
const reportSpeed = (size: number): Promise<void> => {
  const many = Array.from({ length: size }, (_, i) => skills[i % skills.length] ?? [])
    .flat()
    .map((skill, i) => ({ ...skill, id: `${skill.id}-${i}` }))
  const tasks = many.flatMap(({ id }, i) =>
    Array.from({ length: 10 }, (_, n) => ({
      skill: id,
      task: uses[(i * 7 + n * 101) % uses.length]?.task ?? id,
    })),
  )
  const timed = (query: string) =>
    Effect.map(Effect.timed(Skills.use((service) => service.search(query))), ([took]) =>
      Duration.toMillis(took),
    )
  return inProject(
    many,
    Effect.fnUntraced(function* (cwd) {
      yield* confirm(tasks)
      const asked = queries.map(({ query }) => query)
      const [indexing = 0, ...later] = yield* Effect.forEach(asked, timed)
      const afterConfirming = yield* Effect.forEach(tasks.slice(0, 9), ({ skill, task }) =>
        Effect.andThen(confirm([{ skill, task: `${task} again` }]), timed(task)),
      )
      const fresh = asked.slice(0, 9).map((query) =>
        Number(
          execFileSync(process.execPath, ["--input-type=module", "-e", firstSearch, "--", cwd, query], {
            cwd: import.meta.dirname,
          }),
        ),
      )
      console.log(`\n${size} skills with ten tasks each`)
      console.log(`a query: median ${percentile(later, 0.5)}, 95th percentile ${percentile(later, 0.95)}`)
      console.log(`the first after a confirmation: median ${percentile(afterConfirming, 0.5)}`)
      console.log(`the first in a new process: median ${percentile(fresh, 0.5)}`)
      console.log(`the first of all, which indexes them: ${indexing.toFixed(0)} ms`)
    }),
  )
}

console.log(`${skills.length} skills, ${values.embeddings ? `with ${values.model}` : "without a model"}`)
const before = await outcomesAfter([], queries)
report("Before any confirmation", before)
if (uses.length > 0) {
  report(`After confirming ${uses.length} tasks`, await outcomesAfter(uses, queries))
  await reportHalves(before)
  if (!values.embeddings && Number(values.scale) > 0) await reportSpeed(Number(values.scale))
}
