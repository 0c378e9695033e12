/** What a recording holds is the same wherever the project lies, and has none of its secrets. */
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import * as Redacted from "effect/Redacted"
import { escape } from "effect/RegExp"
import { isAbsolute } from "node:path"
import { asJson } from "../core/text.ts"
import { expandEnvironment } from "../definition/environment.ts"
import type { Feature } from "../definition/feature.ts"
import type { Catalog } from "../discovery/catalog.ts"
import { isSensitive, looksSecret } from "../discovery/secrets.ts"

export interface Surroundings {
  /** Each as it is written within a JSON string. */
  readonly placeholders: ReadonlyArray<readonly [placeholder: string, text: string, pattern?: RegExp]>
}

const inJson = (text: string): string => asJson(text).slice(1, -1)

/** Without a slash after it, as `pwd` prints it, it must not be a part of another name. */
const placeholdersOfFolder = (folder: string): Surroundings["placeholders"] => [
  ["<project folder>/", `${folder}/`],
  [
    "<project folder>",
    folder,
    new RegExp(String.raw`(?<=[^\w.-]|\\[nrt])${escape(folder)}(?!\.?[\w-])`, "g"),
  ],
]

/** The keys of the backends, and what they and the features' MCP servers are given from the environment. */
export const surroundingsOf = (features: ReadonlyArray<Feature>, catalog: Catalog): Surroundings => {
  const { directory, secrets, backends } = catalog.config
  const settings = [
    ...Array.from(backends.values()).flatMap(({ name, headers = {} }) =>
      Object.entries(headers).map(([key, value]) => [`${name} ${key}`, Redacted.value(value)] as const),
    ),
    ...features
      .flatMap((feature) => catalog.grants(feature).mcp)
      .flatMap(({ name, transport }) =>
        ("env" in transport ? [transport.env, transport.args] : [transport.headers])
          .flatMap((given) => Object.entries<string>(given))
          .map(([key, value]) => [`${name} ${key}`, value] as const),
      ),
  ]
  const given = settings.flatMap(([label, written]) => {
    const values: Array<string> = []
    expandEnvironment(written, (name) => {
      values.push(process.env[name]?.replace(/^(Bearer|Basic) /i, "") ?? "")
      return ""
    })
    return values.flatMap((value, i) =>
      looksSecret(value) && !isAbsolute(value)
        ? [[i === 0 ? label : `${label} ${i + 1}`, value] as const]
        : [],
    )
  })
  return {
    placeholders: [
      ...[...secrets.keys(), ...given].map(
        ([label, key]) => [inJson(`<secret of ${label}>`), inJson(key)] as const,
      ),
      ...(directory.length > 1 ? placeholdersOfFolder(inJson(directory)) : []),
    ],
  }
}

/** Settings, without a key that is written among them. */
export const masked = (value: unknown, key = ""): unknown => {
  if (Predicate.isObject(value)) return Record.map(value, masked)
  return Predicate.isString(value) && isSensitive(key) && looksSecret(value) ? "<redacted>" : value
}

export const portable = (value: unknown, { placeholders }: Surroundings): string =>
  placeholders.reduce(
    (json, [placeholder, text, pattern]) => json.replaceAll(pattern ?? text, () => placeholder),
    asJson(value),
  )

export const restored = (value: unknown, { placeholders }: Surroundings): unknown =>
  value &&
  JSON.parse(
    placeholders.reduce(
      (json, [placeholder, text]) => json.replaceAll(placeholder, () => text),
      JSON.stringify(value),
    ),
  )

/** One that `restored` has left, since it is not set here. */
export const absentSecretIn = (text: string): string | undefined => /<(secret of [^>]+)>/.exec(text)?.[1]
