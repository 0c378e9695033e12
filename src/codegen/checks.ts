/** What only the compiler can check of a feature: its function against its declaration, and its steps' data. */
import type { Feature } from "../definition/feature.ts"
import type { Catalog } from "../discovery/catalog.ts"
import type { TypeClaim } from "../discovery/claims.ts"
import { objectSchema } from "../schema/json-schema.ts"
import { quote } from "../schema/print-type.ts"
import * as Type from "../schema/type.ts"
import type { CodeNames } from "./code-names.ts"

const check = (name: string, place: string, ...types: ReadonlyArray<string>): string =>
  `F.Check.Holds<F.Check.${name}<${[quote(place), ...types].join(", ").replace(/\n\s*\/\*\*.*?\*\//gs, "")}>>,`

const ofFunction = (feature: Feature, subject: string, names: CodeNames): Array<string> => {
  const script = names.functionOf(feature)
  if (script === undefined) return []
  const { parameters, output } = feature
  const checks: Array<string> = []
  const input = names.schemaOf(feature, "input")
  if (input) checks.push(check("TakesDecoded", subject, script, `F.Decoded<${input}>`))
  if (parameters) {
    const named = Type.typeOf(objectSchema(parameters), "checked")
    const items = parameters.map(({ name }) => Type.fieldType(named, name) ?? Type.unknown)
    checks.push(check("Takes", subject, script, names.print(named), names.print({ is: "tuple", items })))
  }
  const schema = names.schemaOf(feature, "output")
  const promised = schema ? `F.Returnable<${schema}>` : output && names.print(Type.typeOf(output, "given"))
  const returned = `F.Check.Substance<F.ResultOf<${script}>>`
  return promised
    ? [...checks, check("Fits", `${subject}: what the function returns`, returned, promised, '"inferred"')]
    : checks
}

const ofClaim = (claim: TypeClaim, subject: string, names: CodeNames): string => {
  const place = `${subject}, ${claim.place}`
  switch (claim._tag) {
    case "Has":
      return check("Has", place, names.print(claim.type), quote(claim.field))
    case "Supplies": {
      const input = `F.Encoded<${names.schemaOf(claim.script, "input") ?? "unknown"}>`
      return check("Supplies", place, input, claim.names.map(quote).join(" | ") || "never")
    }
    case "Spreads":
      return check(
        "Spreads",
        place,
        names.print(claim.item),
        names.print(Type.schemaType(claim.script, "input")),
      )
    case "Fits": {
      const isInferred = Type.codeTypesIn(claim.given).some(({ schema }) => schema === undefined)
      // A function's own type often allows for an absence that cannot occur, as past `find`.
      const given = isInferred && claim.given.is === "returned" ? Type.tested(claim.given) : claim.given
      return check(
        "Fits",
        place,
        names.print(given),
        names.print(claim.wanted),
        isInferred ? '"inferred"' : '"declared"',
      )
    }
  }
}

export const checksOf = (feature: Feature, catalog: Catalog, names: CodeNames): Array<string> => {
  const subject = `${feature.kind} ${feature.name}`
  const ofSteps = catalog.claims(feature).map((claim) => ofClaim(claim, subject, names))
  const ofSchemas = (["input", "output"] as const).flatMap((part) => {
    const schema = names.schemaOf(feature, part)
    return schema ? check("IsSchema", `${subject}: its ${part}`, schema) : []
  })
  return [...ofSchemas, ...ofFunction(feature, subject, names), ...new Set(ofSteps)]
}
