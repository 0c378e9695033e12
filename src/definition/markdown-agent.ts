/** The Markdown agents of Claude Code, Copilot and opencode. Our own keys are read as in a YAML file. */
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import { error, type Finding, warning } from "../core/finding.ts"
import type { Limits } from "../core/limits.ts"
import { nearest } from "../core/suggest.ts"
import { AgentFile } from "./agent-file.ts"
import {
  checkHooks,
  checkSwallowed,
  delegates,
  isPlanMode,
  isSet,
  isSwitchedOff,
  type Keyed,
  namesIn,
  rulesIn,
  splitPattern,
  unenforceable,
} from "./restrictions.ts"
import { readAgent } from "./agent.ts"
import type { Agent, Mention } from "./feature.ts"
import { hasFrontMatter, plainKey, readFrontMatter, splitFrontMatter } from "./front-matter.ts"
import { readServers, withOurReferences } from "./mcp-servers.ts"
import { restoreSpelling } from "./spelling.ts"
import { readToolName } from "./tool.ts"

const theirKeys = {
  tools: ["tools", "allowedtools"],
  agents: ["agents"],
  barred: ["disallowedtools"],
  permission: ["permission"],
  mode: ["permissionmode"],
  readOnly: ["readonly"],
  hooks: ["hooks"],
  isolation: ["isolation"],
  turns: ["maxturns", "maxsteps", "steps"],
  servers: ["mcpservers"],
  model: ["model"],
  private: ["disablemodelinvocation"],
  switches: ["disable", "disabled", "enabled"],
  sampling: ["temperature", "topp"],
  // These are for an editor's menus.
  shown:
    "name title color argumenthint userinvocable userinvokable hidden mode target agent metadata version author license tags background handoffs".split(
      " ",
    ),
}
const theirs = new Set(Object.values(theirKeys).flat())
const ours = new Map(Object.keys(AgentFile.fields).map((key) => [plainKey(key), key]))

/** A misspelt or foreign key of this sort may be all that holds the agent back. */
const mayRestrict = (key: string): boolean =>
  /tool|permi|allow|deny|restrict|sandbox/i.test(key) ||
  nearest(plainKey(key), ["readonly", "isolation", "maxturns", "hooks"]) !== undefined

const isKey = (key: string): boolean =>
  theirs.has(plainKey(key)) || ours.has(plainKey(key)) || mayRestrict(key)

const dialect = { code: "agent-front-matter", isKey, isVital: isKey } as const

/** As in `tools: "*, !Bash"`. */
const isExcluded = ({ name }: Mention): boolean => /^[!-]/.test(name)

/** Any other Markdown beside agents is a note, or is included by one. */
export const isMarkdownAgent = (path: string, text: string): boolean =>
  /\.agent\.md$/i.test(path) || hasFrontMatter(text)

/** `Agent(a, b)` names subagents. Any other pattern allows a part of a tool. */
const granted = ({ name: written, at }: Mention, findings: Array<Finding>): Agent["tools"] => {
  const { name, ask } = readToolName(written)
  const { tool, pattern } = splitPattern(name)
  if (pattern === undefined) return [{ name: tool, ask, at }]
  if (delegates(tool)) return namesIn([at, pattern], findings).map((subagent) => ({ ...subagent, ask }))
  findings.push(unenforceable(at, `the pattern in ${name}`, `write "${tool}?", which asks before each call`))
  return []
}

/** opencode's `tools` is a map of flags. */
const flagged = ([at, value]: Keyed, wanted: boolean): Array<Mention> =>
  Predicate.isObject(value)
    ? Object.entries(value).flatMap(([name, flag]) =>
        isSet(flag) === wanted ? { name, at: [...at, name] } : [],
      )
    : []

const turnsIn = ([at, value]: Keyed, findings: Array<Finding>): number => {
  if (!Number.isInteger(Number(value)) || Number(value) < 1)
    findings.push(error("invalid-value", at, `"${at[0]}" takes a whole number above 0`))
  return Number(value)
}

export const readMarkdownAgent = (
  text: string,
  limits: Limits,
  findings: Array<Finding>,
): Agent | "helper" | undefined => {
  const front = readFrontMatter(text, limits, findings, dialect)
  if (front === undefined) return undefined
  if (isSwitchedOff(front.data)) {
    findings.push(warning("skipped-file", 0, "this agent is disabled, so it is left out"))
    return "helper"
  }
  const region = splitFrontMatter(text)
  restoreSpelling(front.data, region.yaml)
  findings.push(...checkSwallowed(region, front.data))
  const entries = Object.entries(front.data).filter(([, value]) => value !== null)
  const given = (what: keyof typeof theirKeys): Array<Keyed> =>
    entries.flatMap(([key, value]) =>
      theirKeys[what].includes(plainKey(key)) ? [[[key], value] as const] : [],
    )
  const names = (keyed: ReadonlyArray<Keyed>): Array<Mention> =>
    keyed.flatMap((each) => namesIn(each, findings))

  const file: Record<string, unknown> = { prompt: "{prompt}", router: false }
  for (const [key, value] of entries.filter(([each]) => !theirs.has(plainKey(each)))) {
    if (ours.has(plainKey(key)) || !mayRestrict(key))
      Object.assign(file, { [ours.get(plainKey(key)) ?? key]: value })
    else findings.push(unenforceable([key], `"${key}"`, 'list what it may use under "tools"'))
  }
  if (Predicate.isString(file.skills) && file.skills !== "auto")
    file.skills = names([[["skills"], file.skills]]).map(({ name }) => name)
  const agent = readAgent(file, findings)
  if (agent === undefined) return undefined

  const body = front.body.trim()
  if (body === "" && agent.system === undefined && file.prompt === "{prompt}")
    findings.push(warning("agent-front-matter", 0, "the agent has no instructions"))
  for (const { name } of agent.variables.filter((variable) => body.includes(`{${variable.name}}`))) {
    const message = `{${name}} stays as text, since the body is no template`
    const at = text.lastIndexOf(`{${name}}`)
    findings.push(warning("odd-value", at, message, 'write it in "prompt" or "template.system"'))
  }
  findings.push(
    ...given("hooks").map(checkHooks),
    ...given("isolation").map(([at]) =>
      unenforceable(at, "isolation", "give the config's workspace a copy to work in"),
    ),
  )

  const lists = given("tools")
  const subagents = names(given("agents"))
  const listed = names(lists.filter(([, value]) => !Predicate.isObject(value)))
  const rules = given("permission").map((each) => rulesIn(each, findings))
  const tools = [
    ...listed.filter((each) => !isExcluded(each)),
    ...lists.flatMap((each) => flagged(each, true)),
  ].filter(({ name }) => subagents.length === 0 || !/^(agent|runSubagent|agent\/runSubagent)$/.test(name))
  const hasList = Object.keys(front.data).some((key) => theirKeys.tools.includes(plainKey(key)))
  const servers = given("servers").flatMap(([at, value]) =>
    readServers(withOurReferences(value, at, findings), at, findings),
  )
  const turns = given("turns").map((each) => turnsIn(each, findings))
  const sampling = given("sampling").map(
    ([[key], value]) => [plainKey(String(key)) === "topp" ? "top_p" : "temperature", value] as const,
  )
  return {
    ...agent,
    params: { ...Record.fromEntries(sampling), ...agent.params },
    tools: [
      ...agent.tools,
      ...[...tools, ...subagents.filter(({ name }) => name !== "*")].flatMap((each) =>
        granted(each, findings),
      ),
    ],
    mcp: [...agent.mcp, ...servers.map((server) => ({ ...server, onlyIfListed: hasList }))],
    markdown: {
      body,
      models: names(
        given("model").map(([at, value]) => [at, Predicate.isNumber(value) ? String(value) : value]),
      ),
      barred: [
        ...names(given("barred")),
        ...lists.flatMap((each) => flagged(each, false)),
        ...listed.filter(isExcluded),
        ...rules.flatMap(({ barred }) => barred),
      ],
      asking: rules.flatMap(({ asking }) => asking),
      readOnly: [
        ...given("mode").filter((each) => isPlanMode(each, findings)),
        ...given("readOnly").filter(([, value]) => isSet(value)),
      ][0]?.[0],
      turns: turns.length > 0 ? Math.min(...turns) : undefined,
      isPrivate: given("private").some(([, value]) => isSet(value)),
    },
  }
}
