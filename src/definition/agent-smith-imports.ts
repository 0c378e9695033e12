/** What a script may import from Agent Smith's packages. `featuresmith/promise` exports exactly these. */
import type { ParseResult } from "oxc-parser"
import { error, type Finding } from "../core/finding.ts"
import { own } from "../core/plain.ts"
import { suggestOrList } from "../core/suggest.ts"

export const agentSmithModule: RegExp = /^@agent-smith\/(cli|types|core(\/updateconf|\/actions\/read)?)$/

/** With the members of those that are groups. */
export const providedNames: Readonly<Record<string, ReadonlyArray<string>>> = {
  ...Object.fromEntries(
    `_readSkills allOptions createJsAction execute executeAction executeAdaptater executeAgent executeWorkflow
    extractAgentToolDocAndVariables extractToolDoc getFeatureSpec parseCommandArgs readFeaturesDirs readUserCmd
    readWorkflow runPyScript systemAction toMessages toTurns updateAliases updateAllFeatures updateFeatures useAgentExecutor`
      .split(/\s+/)
      .map((name) => [name, []]),
  ),
  conf: ["confDir", "dbPath", "updateConfCmd"],
  db: [
    "init",
    "readAliases",
    "readBackends",
    "readFeature",
    "readFeaturePaths",
    "readFeatures",
    "readFeaturesType",
    "readPlugins",
    "readTool",
  ],
  fs: ["readWorkflow"],
  state: ["init"],
  utils: ["execute", "extractBetweenTags"],
}

export const checkAgentSmithImports = ({ module, comments }: ParseResult, text: string): Array<Finding> =>
  module.staticImports
    .filter(({ moduleRequest }) => agentSmithModule.test(moduleRequest.value))
    .flatMap(({ entries }) => entries)
    .flatMap(({ importName: { name, start }, localName, isType }) => {
      const absent = (what: string, at: number, known: ReadonlyArray<string>): Finding =>
        error(
          "unsupported-import",
          at,
          `Agent Smith's "${what}" has no counterpart here`,
          suggestOrList(what.replace(/.*\./, ""), known),
        )
      if (isType || name === null) return []
      const members = own(providedNames, name)
      if (!Array.isArray(members)) return absent(name, start ?? 0, Object.keys(providedNames))
      const uses = new RegExp(String.raw`(?<![\w$./"'])${localName.value.replaceAll("$", "\\$")}\.(\w+)`, "g")
      // A name that is declared again may stand for something else.
      const isRedeclared = new RegExp(
        String.raw`\b(const|let|var)\s+${localName.value}\b|[(,]\s*${localName.value}\s*(,[^()]*)?\)\s*(=>|\{)`,
      ).test(text)
      return (members.length === 0 || isRedeclared ? [] : [...text.matchAll(uses)])
        .filter(
          ({ 1: member, index }) =>
            !members.includes(member) && !comments.some(({ start, end }) => start <= index && index < end),
        )
        .map(({ 1: member, index }) => absent(`${name}.${member}`, index, members))
    })
