/** YAML actions: a program and its fixed arguments. */
import * as Schema from "effect/Schema"
import { error, type Finding, warning } from "../core/finding.ts"
import { decoder, optional, Scalar } from "../schema/decode.ts"
import type { Command } from "./feature.ts"
import { declarationFields, labels, readDeclaration } from "./tool.ts"

export const CommandFile = Schema.Struct({
  ...declarationFields,
  cmd: optional(Schema.String, "The program, run without a shell. Defaults to the first of args."),
  args: optional(Schema.Array(Scalar), "Fixed arguments, which the caller's values follow."),
  okExitCodes: optional(Schema.Array(Schema.Int), "Exit codes that count as success besides 0."),
})

const decode = decoder(CommandFile, { lenient: labels })

export const readCommand = (value: unknown, findings: Array<Finding>): Command | undefined => {
  const file = decode(value, findings)
  if (file === undefined) return undefined
  const declaration = readDeclaration(file, findings)
  const [program, ...args] = [file.cmd ?? [], file.args ?? []].flat().map(String)
  for (const [i, text] of (file.args ?? []).entries()) {
    const named = declaration.parameters?.find(({ name }) => String(text).includes(`{${name}}`))
    const fix = "the caller's values follow args, in the order of their declaration"
    if (named) findings.push(warning("odd-value", ["args", i], `{${named.name}} is not filled in`, fix))
  }
  if (program) return { form: "command", ...declaration, program, args, okExitCodes: file.okExitCodes ?? [] }
  findings.push(error("missing-key", [], "the action names no program", 'add "cmd:" or "args:"'))
  return undefined
}
