/** A Mermaid flowchart of a workflow's steps, or of an agent with its tools. */
import * as Predicate from "effect/Predicate"
import type { Feature, Step } from "../definition/feature.ts"
import type { Catalog } from "../discovery/catalog.ts"

const shapes: Readonly<Record<string, readonly [string, string]>> = {
  agent: ["([", "])"],
  workflow: ["[[", "]]"],
  mcp: ["[(", ")]"],
  skill: ["[/", "/]"],
  edge: ["((", "))"],
}

/** Anything but plain words becomes an entity, so that no name can close its label. */
const label = (...lines: ReadonlyArray<string>): string =>
  `"${lines.map((line) => line.replace(/[^\p{L}\p{N} _.,:/{}?-]/gu, (other) => `#${other.codePointAt(0)};`)).join("<br>")}"`

const notesOf = (step: Step): Array<string> =>
  [
    step._tag === "Call" &&
      step.each !== undefined &&
      `each ${Predicate.isString(step.each) ? step.each : "item"}`,
    step._tag === "Call" && step.approve && "needs approval",
    step.retry > 0 && `retry ${step.retry}`,
  ].filter(Predicate.isString)

export const renderGraph = (feature: Feature, catalog: Catalog): string => {
  const lines = [feature.form === "workflow" ? "flowchart TD" : "flowchart LR"]
  let count = 0
  const node = (shape: string, ...text: ReadonlyArray<string>): string => {
    const [open, close] = shapes[shape] ?? ["[", "]"]
    lines.push(`  n${++count}${open}${label(...text)}${close}`)
    return `n${count}`
  }
  const edge = (from: string, to: string, text?: string, arrow = "-->"): number =>
    lines.push(`  ${from} ${arrow}${text ? `|${label(text)}|` : ""} ${to}`)

  /** Draws a step after the nodes in `from`, and returns those that the next step follows. */
  const drawStep = (
    from: ReadonlyArray<string>,
    step: Step,
    conditions: ReadonlyArray<string> = [],
  ): ReadonlyArray<string> => {
    const all = step.if === undefined ? conditions : [...conditions, `if ${step.if}`]
    const bypass = step.if === undefined ? [] : from
    if (step._tag === "Parallel")
      return [...new Set([...step.parallel.flatMap((branch) => drawStep(from, branch, all)), ...bypass])]
    const { kind, name } = step.target
    const id = node(kind, ...(step.id ? [step.id] : []), `${kind} ${name}`, ...notesOf(step))
    for (const source of from) edge(source, id, all.join(", "))
    return [id, ...bypass]
  }
  const drawSteps = (from: ReadonlyArray<string>, steps: ReadonlyArray<Step>): ReadonlyArray<string> =>
    steps.reduce((ends, step) => drawStep(ends, step), from)

  const drawn = new Map<Feature, string>()
  const drawWithTools = (each: Feature): string => {
    const known = drawn.get(each)
    if (known) return known
    const id = node(each.kind, `${each.kind} ${each.name}`)
    drawn.set(each, id)
    if (each.form !== "agent") return id
    for (const end of drawSteps([], each.before)) edge(end, id, "before")
    drawSteps([id], each.after)
    for (const { name, ask } of each.tools) {
      const tool = catalog.tool(name)
      if (tool) edge(id, drawWithTools(tool), ask ? "asks first" : undefined, "-.->")
    }
    for (const { name } of each.mcp) edge(id, node("mcp", `mcp ${name}`), undefined, "-.->")
    for (const { name } of each.skills === "auto" ? [{ name: "auto" }] : each.skills)
      edge(id, node("skill", `skill ${name}`), undefined, "-.->")
    return id
  }

  if (feature.form === "workflow") {
    const ends = drawSteps([node("edge", "input")], feature.steps)
    const result = node("edge", "result")
    for (const end of ends) edge(end, result)
  } else {
    drawWithTools(feature)
  }
  return lines.join("\n")
}
