/** What a JavaScript or TypeScript module imports. */
import { isBuiltin } from "node:module"
import { agentSmithModule } from "./agent-smith-imports.ts"

/** A script gets the running copy of these, wherever it lies. */
export const ourModules: RegExp = /^(featuresmith|effect)(\/|$)/

// Patterns, not parsers: a match in a comment only makes a file count that need not.
const typeImport = /^\s*(?:import|export)\s+type\s[^"']*["'][^"'\n]*["']/gm
const anyImport = /(?<![\w.$])(?:from|import|require)[\s(]{0,20}["'`]([^"'`\n]+)["'`]/g

/** Those that have to be looked for. */
export const specifiersIn = (text: string): Array<string> =>
  Array.from(text.replace(typeImport, "").matchAll(anyImport), ([, specifier = ""]) => specifier).filter(
    (specifier) =>
      !isBuiltin(specifier) &&
      !ourModules.test(specifier) &&
      !agentSmithModule.test(specifier) &&
      !/^(data|file):/.test(specifier),
  )
