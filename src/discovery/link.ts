/** Resolves what one feature refers to, and works out its signature. */
import * as Result from "effect/Result"
import { dirname, resolve } from "node:path"
import { error, type Finding, warning } from "../core/finding.ts"
import { type FeatureId, keyOf, kinds } from "../core/kinds.ts"
import { type Limits, raiseLimit } from "../core/limits.ts"
import { didYouMean } from "../core/suggest.ts"
import {
  type Agent,
  callSteps,
  type Feature,
  type Grants,
  type Mention,
  type Workflow,
} from "../definition/feature.ts"
import { includesIn } from "../definition/template.ts"
import * as Type from "../schema/type.ts"
import { claimOfFit, type TypeClaim } from "./claims.ts"
import { type Entry, findTool } from "./entry.ts"
import { grantsOf, type Stock } from "./grants.ts"
import { checkFlow, type SignatureOf } from "./flow.ts"
import { declaredSignature, type Signature } from "./signature.ts"
import type { Sources } from "./sources.ts"

export interface Linked {
  readonly signature: Signature
  readonly grants: Grants
  readonly findings: ReadonlyArray<Finding>
  readonly claims: ReadonlyArray<TypeClaim>
  /** The features that this one cannot run without, and where it names them. */
  readonly needs: ReadonlyArray<{ readonly entry: Entry; readonly at: Mention["at"] }>
}

export interface Surroundings extends Stock {
  readonly sources: Sources
  readonly limits: Limits
  readonly signatureOf: SignatureOf
}

export const includePath = (agent: Feature<Agent>, include: string): string =>
  resolve(dirname(agent.path), include)

/** Steps run unconditionally, unlike tools, so steps that lead back to their own feature never end. */
const checkNesting = (feature: Feature, { winners, limits }: Surroundings): Finding | undefined => {
  const seen = new Set<Feature>()
  const queue = callSteps(feature).map(({ target }) => ({
    target,
    at: target.at,
    way: [feature.name, target.name],
  }))
  for (const { target, at, way } of queue) {
    if (keyOf(target) === keyOf(feature))
      return error("workflow-cycle", at, `the steps form a cycle: ${way.join(" → ")}`)
    if (way.length > limits.depth)
      return error("too-deep", at, `steps nest more than ${limits.depth} deep`, raiseLimit("depth"))
    const next = winners[target.kind].get(target.name)?.feature
    if (next === undefined || seen.has(next)) continue
    seen.add(next)
    for (const step of callSteps(next))
      queue.push({ target: step.target, at, way: [...way, step.target.name] })
  }
  return undefined
}

const unknownTarget = ({ kind, name, at }: FeatureId & Mention, { winners }: Surroundings): Finding => {
  const other = kinds.find((candidate) => candidate !== "skill" && winners[candidate].has(name))
  const fix = other ? `did you mean "${other}: ${name}"?` : didYouMean(name, winners[kind].keys())
  return error("unknown-feature", at, `no ${kind} is named "${name}"`, fix)
}

const checkAgent = (
  agent: Feature<Agent>,
  { tools }: Grants,
  { winners, sources }: Surroundings,
): Array<Finding> => [
  ...tools.flatMap(({ name, at }) => {
    const { state, feature } = findTool(winners, name) ?? {}
    const isDescribed =
      feature?.tool ?? (feature?.form === "agent" && feature.markdown && feature.description)
    if (state !== "ok" || isDescribed) return []
    return warning(
      "undocumented-tool",
      at,
      `"${name}" does not describe itself to the model`,
      "give it a tool header",
    )
  }),
  ...(agent.skills === "auto" ? [] : agent.skills).flatMap(({ name, at }) => {
    const entry = winners.skill.get(name)
    if (entry === undefined)
      return warning(
        "unknown-skill",
        at,
        `no skill is named "${name}"; it is left out`,
        didYouMean(name, winners.skill.keys()),
      )
    if (entry.feature?.form !== "skill" || !entry.feature.disableModelInvocation) return []
    const message = `the skill "${name}" has disable-model-invocation; it is left out`
    return warning("unknown-skill", at, message, `write %${name} in a template to draw it in`)
  }),
  ...agent.includes.flatMap(({ name, at }) => {
    const text = sources.text(includePath(agent, name))
    if (Result.isFailure(text)) {
      const fix = text.failure.fix ?? "the path is relative to this file's folder"
      return error("missing-include", at, `{file:${name}} cannot be read: ${text.failure.message}`, fix)
    }
    return includesIn(text.success).length === 0
      ? []
      : warning(
          "nested-include",
          at,
          `a {file:…} inside ${name} stays as text`,
          "include that file from here",
        )
  }),
]

const agentSignature = (
  agent: Feature<Agent>,
  { mcp }: Grants,
  signatureOf: SignatureOf,
  findings: Array<Finding>,
  claims: Array<TypeClaim>,
): Signature => {
  const declared = declaredSignature(agent, mcp.length > 0)
  if (agent.before.length + agent.after.length === 0) return declared
  const { result, claims: after } = checkFlow({ steps: agent.after }, signatureOf, findings)
  claims.push(...checkFlow({ steps: agent.before }, signatureOf, findings).claims, ...after)
  const { reasons } = checkFlow({ steps: [...agent.before, ...agent.after] }, signatureOf, [])
  return {
    ...declared,
    result: agent.after.length > 0 ? result : declared.result,
    failures: { ...declared.failures, steps: reasons },
  }
}

const workflowSignature = (
  workflow: Feature<Workflow>,
  signatureOf: SignatureOf,
  findings: Array<Finding>,
  claims: Array<TypeClaim>,
): Signature => {
  const declared = declaredSignature(workflow)
  const { inferred, result, reasons, claims: ofSteps } = checkFlow(workflow, signatureOf, findings)
  // Under a declared output, an agent at the end stands for what it said.
  const said = Type.substance(result)
  const inCode: Type.Type = workflow.code?.output
    ? { ...Type.schemaType(workflow, "output"), given: true }
    : Type.unknown
  const promised = workflow.output ? Type.typeOf(workflow.output, "given") : inCode
  claims.push(...ofSteps, ...claimOfFit("its output", said, promised))
  if (workflow.output && !Type.fits(said, promised)) {
    const message = `"output" promises ${Type.showType(declared.result)}, but the workflow returns ${Type.showType(said)}`
    findings.push(error("type-mismatch", ["output"], message))
  }
  const [first] = workflow.steps
  const opening = first?._tag === "Call" && !first.with && !first.each ? signatureOf(first.target) : undefined
  const forwarded = opening?.parameters ?? opening?.forwarded
  const own = inferred.filter(({ name }) => !forwarded?.some((parameter) => parameter.name === name))
  const parameters = workflow.parameters ?? (inferred.length > 0 ? [...(forwarded ?? []), ...own] : undefined)
  return {
    parameters,
    forwarded: parameters ? undefined : forwarded,
    alsoInputOf: workflow.parameters ? undefined : opening?.alsoInputOf,
    result: (workflow.output ?? workflow.code?.output) ? declared.result : result,
    failures: { ...declared.failures, steps: reasons },
    takesThread: callSteps(workflow).some(({ thread }) => thread === true),
  }
}

const none: Grants = { tools: [], mcp: [] }

export const link = (feature: Feature, around: Surroundings): Linked => {
  if (feature.form !== "agent" && feature.form !== "workflow")
    return { signature: declaredSignature(feature), grants: none, findings: [], claims: [], needs: [] }
  const { winners } = around
  const targets = callSteps(feature).map(({ target }) => target)
  const nesting = checkNesting(feature, around)
  const findings = [
    ...(nesting ? [nesting] : []),
    ...targets
      .filter(({ kind, name }) => !winners[kind].has(name))
      .map((target) => unknownTarget(target, around)),
  ]
  const grants = feature.form === "agent" ? grantsOf(feature, around, findings) : none
  if (feature.form === "agent") findings.push(...checkAgent(feature, grants, around))
  const signatureOf: SignatureOf = nesting ? () => undefined : around.signatureOf
  const needs = [
    ...targets.map(({ kind, name, at }) => ({ entry: winners[kind].get(name), at })),
    ...grants.tools.map(({ name, at }) => ({
      entry: findTool(winners, name),
      at,
    })),
    ...(feature.form === "agent" && feature.skills !== "auto" ? feature.skills : []).map(({ name, at }) => ({
      entry: winners.skill.get(name),
      at,
    })),
  ]
  const claims: Array<TypeClaim> = []
  return {
    claims,
    grants,
    signature:
      feature.form === "agent"
        ? agentSignature(feature, grants, signatureOf, findings, claims)
        : workflowSignature(feature, signatureOf, findings, claims),
    findings,
    needs: needs.flatMap(({ entry, at }) => (entry ? [{ entry, at }] : [])),
  }
}
