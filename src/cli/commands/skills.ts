import * as Argument from "effect/cli/Argument"
import * as Command from "effect/cli/Command"
import * as Flag from "effect/cli/Flag"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import type { Confidence } from "../../definition/feature.ts"
import { Skills } from "../../skills/service.ts"
import type { SkillMatch } from "../../skills/skill.ts"
import { inert, note, paintOut, plural, print, printJson, shortPath } from "../output.ts"
import {
  inProject,
  json,
  misuse,
  operand,
  orAbsent,
  repeated,
  type Subcommand,
  text,
  toggle,
} from "../root.ts"
import { readStdin } from "../stdin.ts"

const icons: Record<Confidence, string> = { low: "🔴", medium: "🟡", high: "🟢" }

const task = operand("task", "What is to be done").pipe(
  Argument.atLeast(1),
  Argument.map((words) => words.join(" ")),
)
const role = text("role", "ROLE", "The role of whoever does it")

const showMatches = (matches: ReadonlyArray<SkillMatch>, asJson: boolean): Effect.Effect<void> => {
  if (asJson) return printJson(matches)
  if (matches.length === 0) return note("No skill matches.")
  const show = ({ skill: { id, name, confidence = "low" }, score, reason }: SkillMatch): string => {
    const title = paintOut("bold", inert(name)) + (name === id ? "" : ` [${inert(id)}]`)
    return `${icons[confidence]} ${title} (score: ${Math.round(score * 100)}%, confidence: ${confidence})\n   ${paintOut("dim", inert(reason))}`
  }
  return print(matches.map(show).join("\n"))
}

const match = Command.make("match", { task, role, json }, ({ task, role, json }) =>
  inProject(
    Skills.use((skills) => Effect.flatMap(skills.match(task, role), (matches) => showMatches(matches, json))),
  ),
).pipe(Command.withDescription("Score skills by their triggers and roles"))

const limit = orAbsent(Flag.Int("limit"), "N", "Show this many (10)")

const search = Command.make("search", { task, role, limit, json }, ({ task, role, limit, json }) =>
  inProject(
    Skills.use((skills) =>
      Effect.flatMap(skills.search(task, { role, limit }), (matches) => showMatches(matches, json)),
    ),
  ),
).pipe(Command.withDescription("Rank skills by relevance"))

const learn = Command.make(
  "learn",
  {
    name: operand("name", "The new skill's name"),
    description: Flag.String("description").pipe(
      Flag.withMetavar("TEXT"),
      Flag.withDescription("What it is for, and when to use it"),
    ),
    content: text("content", "TEXT", "The instructions; default: stdin"),
    domain: text("domain", "TEXT", "Its field, such as testing"),
    triggers: repeated("trigger", "WORD", "A word that calls for it; repeatable"),
    roles: repeated("role", "ROLE", "A role that it suits; repeatable"),
    json,
  },
  Effect.fnUntraced(function* ({ json, content: given, ...skill }) {
    const content = given ?? (yield* readStdin({ needed: true }))
    if (content === undefined) return yield* misuse("Give the instructions with --content, or on stdin")
    const learned = yield* inProject(Skills.use((skills) => skills.learn({ ...skill, content })))
    return yield* json
      ? printJson(learned)
      : print(`${icons.low} Learned ${learned.id} (confidence: low)\n   ${shortPath(learned.path)}`)
  }),
).pipe(Command.withDescription("Add a skill, at low confidence"))

const confirm = Command.make(
  "confirm",
  {
    name: operand("name", "The skill"),
    runId: text("run-id", "ID", "The run in which it helped"),
    task: text("task", "TEXT", "What it helped with; default: the recorded run's input"),
    note: text("note", "TEXT", "Kept with the evidence"),
    promote: toggle("promote", "Make it high at once"),
    json,
  },
  Effect.fnUntraced(function* ({ name, runId = process.env.FEATURESMITH_RUN_ID, task, note, promote, json }) {
    const isConfirmed = runId !== undefined || task !== undefined
    if (!isConfirmed && !promote)
      return yield* misuse("Name the run that confirms it with --run-id, give its --task, or use --promote")
    const standing = yield* Effect.gen(function* () {
      const skills = yield* Skills
      const confirmed = isConfirmed ? yield* skills.confirm(name, { runId, task, note }) : undefined
      return confirmed && !promote ? confirmed : { ...confirmed, ...(yield* skills.promote(name)) }
    }).pipe(inProject)
    const { confidence, runs, promoted } = standing
    const kept = standing.task === undefined ? "" : `\n   kept the task: ${inert(standing.task)}`
    return yield* json
      ? printJson(standing)
      : print(
          `${icons[confidence]} ${name} is ${promoted ? "now " : ""}${confidence}, confirmed by ${plural(runs, "run")}${kept}`,
        )
  }),
).pipe(Command.withDescription("Record that a skill helped"))

const filter = {
  skill: operand("name", "Only this skill's").pipe(Argument.optional, Argument.map(Option.getOrUndefined)),
  id: orAbsent(Flag.Int("id"), "N", "Only the task with this number"),
  runId: text("run-id", "ID", "Only this run's"),
}

const tasks = Command.make(
  "tasks",
  { ...filter, json },
  Effect.fnUntraced(function* ({ json, ...wanted }) {
    const kept = yield* inProject(Skills.use((skills) => skills.tasks(wanted)))
    if (json) return yield* printJson(kept)
    if (kept.length === 0) return yield* note("No task is kept.")
    const lines = kept.map(
      ({ id, skill, task }) => `${id}  ${paintOut("bold", inert(skill))}  ${inert(task)}`,
    )
    return yield* print(lines.join("\n"))
  }),
).pipe(Command.withDescription("List the tasks that skills helped with"))

const forget = Command.make(
  "forget",
  { ...filter, all: toggle("all", "Every task of every skill"), json },
  Effect.fnUntraced(function* ({ all, json, ...wanted }) {
    if (all !== Object.values(wanted).every(Predicate.isUndefined))
      return yield* misuse("Say which tasks to forget: by a skill's name, --id and --run-id, or else --all")
    const forgotten = yield* inProject(Skills.use((skills) => skills.forget(all ? "all" : wanted)))
    return yield* json ? printJson({ forgotten }) : print(`Forgot ${plural(forgotten, "task")}`)
  }),
).pipe(Command.withDescription("Erase kept tasks"))

export const command: Subcommand<"skills"> = Command.make("skills").pipe(
  Command.withDescription("Match, search, learn and confirm skills"),
  Command.withSubcommands([match, search, learn, confirm, tasks, forget]),
)
