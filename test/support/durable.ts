/** Actions that log when they run, for the tests of recorded runs. */
import { Effect } from "effect"
import { Features } from "featuresmith"
import { js, type Project } from "./project.ts"

/** It logs its name, and fails while the file `fail-NAME` exists. */
export const step = (name: string, result = `[...args].join("") + "${name}"`) =>
  js(
    `(args, options) => { fs.appendFileSync("$DIR/log", "${name}\\n"); if (fs.existsSync("$DIR/fail-${name}")) throw new Error("told to fail"); return ${result} }`,
  )

/** `actions/NAME.js` for each name. */
export const steps = (...names: Array<string>) =>
  Object.fromEntries(names.map((name) => [`actions/${name}.js`, step(name, `"${name}"`)]))

export const waitForGo = js(
  'async () => { fs.appendFileSync("$DIR/log", "wait\\n"); while (!fs.existsSync("$DIR/go")) await new Promise((r) => setTimeout(r, 5)); return "" }',
)

/** The result of a recorded run, or its error. */
export const durable = (
  p: Project,
  effect: Effect.Effect<unknown, unknown, any>,
  id = "r",
  redo?: "changed" | Array<string>,
): Promise<any> => p.use(Effect.catch(Features.durable(id, { redo })(effect), Effect.succeed))

/** What ran during `act`. */
export const ranIn = async (p: Project, act: () => Promise<unknown>) => {
  const before = p.lines("log").length
  await act()
  return p.lines("log").slice(before)
}
