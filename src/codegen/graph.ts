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
  choice: ["{", "}"],
  loop: ["{{", "}}"],
  ask: [">", "]"],
}

type Ends = ReadonlyArray<string>

/** Anything but plain words becomes an entity, so that no name can close its label. */
const label = (...lines: ReadonlyArray<string>): string =>
  `"${lines.map((line) => line.replace(/[^\p{L}\p{N} _.,:/{}?-]/gu, (other) => `#${other.codePointAt(0)};`)).join("<br>")}"`

const notesOf = (step: Step): Array<string> =>
  [
    step._tag === "Call" &&
      step.each !== undefined &&
      `each ${Predicate.isString(step.each) ? step.each : "item"}`,
    step._tag === "Call" && step.approve && "needs approval",
    step.catch?.steps === "keep" && "keeps errors",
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

  const drawOwn = (from: Ends, step: Step, conditions: ReadonlyArray<string>): Ends => {
    const enter = (shape: string, ...text: ReadonlyArray<string>): string => {
      const id = node(shape, ...(step.id ? [step.id] : []), ...text, ...notesOf(step))
      for (const source of from) edge(source, id, conditions.join(", "))
      return id
    }
    switch (step._tag) {
      case "Call":
        return [enter(step.target.kind, `${step.target.kind} ${step.target.name}`)]
      case "Ask":
        return [enter("ask", `ask ${step.prompt}`)]
      case "Parallel":
        return step.parallel.flatMap((branch) => drawStep(from, branch, conditions))
      case "Group":
        return drawSteps(from, step.steps, conditions)
      case "Switch": {
        const id = enter("choice", `switch ${step.on}`)
        return step.cases.flatMap(({ value = "default", steps }) => drawSteps([id], steps, [value]))
      }
      case "Repeat": {
        const start = enter("loop", `repeat, at most ${step.max}`)
        const ends = drawSteps([start], step.steps)
        const test = node("choice", `until ${step.until}`)
        for (const end of ends) edge(end, test)
        edge(test, start, "again")
        return [test]
      }
    }
  }

  /** Draws a step after the nodes in `from`, and returns those that the next step follows. */
  const drawStep = (from: Ends, step: Step, conditions: ReadonlyArray<string> = []): Ends => {
    const own = (["if", "unless"] as const).flatMap((key) =>
      step[key] === undefined ? [] : `${key} ${step[key]}`,
    )
    const ends = drawOwn(from, step, [...conditions, ...own])
    const { steps = "keep", only = [] } = step.catch ?? {}
    const recovered = steps === "keep" ? [] : drawSteps(ends, steps, [["catch", ...only].join(" ")])
    return [...new Set([...ends, ...recovered, ...(own.length > 0 ? from : [])])]
  }
  /** `conditions` label the way into the first. */
  const drawSteps = (from: Ends, steps: ReadonlyArray<Step>, conditions: ReadonlyArray<string> = []): Ends =>
    steps.reduce((ends, step, i) => drawStep(ends, step, i === 0 ? conditions : []), from)

  const drawn = new Map<Feature, string>()
  const drawWithTools = (each: Feature): string => {
    const known = drawn.get(each)
    if (known) return known
    const id = node(each.kind, `${each.kind} ${each.name}`)
    drawn.set(each, id)
    if (each.form !== "agent") return id
    for (const end of drawSteps([], each.before)) edge(end, id, "before")
    drawSteps([id], each.after)
    const { tools, mcp } = catalog.grants(each)
    for (const { name, ask } of tools) {
      const tool = catalog.tool(name)
      if (tool) edge(id, drawWithTools(tool), ask ? "asks first" : undefined, "-.->")
    }
    for (const { name } of mcp) edge(id, node("mcp", `mcp ${name}`), undefined, "-.->")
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
