/** The projects that are measured. */
import { mkdirSync, writeFileSync } from "node:fs"
import { dirname, join } from "node:path"
import { type Skill, workflowSteps } from "./work.ts"

export const writeFiles = (directory: string, files: Iterable<readonly [string, string]>): string => {
  for (const [name, text] of files) {
    mkdirSync(dirname(join(directory, name)), { recursive: true })
    writeFileSync(join(directory, name), text)
  }
  return directory
}

const syllables = "ba ce di fo gu ha je ki lo mu na pe ri so tu va we xi yo zu".split(" ")
/** A made-up word, one of `among`, chosen by a hash of `seed`. */
export const word = (seed: number, among = 4000): string => {
  const n = (Math.imul(seed ^ (seed >>> 7), 0x9e3779b1) >>> 8) % among
  return [n, n / 20, n / 400].map((digit) => syllables[Math.floor(digit) % 20]).join("")
}
export const sentence = (seed: number, length: number): string =>
  Array.from({ length }, (_, i) => word(seed * 97 + i)).join(" ")

const roles = "developer lead tester architect writer analyst designer operator".split(" ")
/** About 1 kB, with five triggers and two roles; each role is held by a quarter of the skills. */
export const skill = (i: number): Skill => ({
  id: `skill${i}`,
  name: `skill${i}`,
  domain: "general",
  content: sentence(i, 140),
  triggers: sentence(i + 1e6, 5).split(" "),
  agentRoles: [roles[i % 8] ?? "", roles[(i + 3) % 8] ?? ""],
})

export const header = (declaration: string): string => `/*\n# tool\n${declaration}\n*/\n`

const tool = (i: number): string =>
  `description: ${sentence(i, 10)}\narguments:\n  path:\n    description: ${sentence(i + 1, 6)}\n    required: true\n  depth:\n    description: ${sentence(i + 2, 6)}\n    type: integer`

/** Six kinds in equal parts, each of about the size of a real one. */
export function* mixedFeatures(count: number): Generator<readonly [string, string]> {
  for (let i = 0; i < count; i++) {
    const group = i - (i % 6)
    const body = `const run = async (args, options) => {\n  if (options.debug) console.log("${sentence(i, 8)}")\n  return [...args].join(" ")\n}\n`
    const action: Array<readonly [string, string]> = [
      [`actions/f${i}.js`, `${header(tool(i))}${body}export { run as action }\n`],
      [`actions/f${i}.py`, `"""\n# tool\n${tool(i)}\n"""\nimport sys\nprint(sys.argv[1])\n`],
      [`actions/f${i}.yml`, `tool:\n${tool(i).replace(/^/gm, "  ")}\nargs: [echo]\n`],
    ]
    const files: Array<readonly [string, string] | undefined> = [
      action[(i / 6) % 3],
      [
        `agents/f${i}.yml`,
        `description: ${sentence(i, 8)}\nprompt: |-\n  {prompt}\nmodel: small\ntemplate:\n  system: |-\n    ${sentence(i, 60)}\ninferParams:\n  temperature: 0.6\n  top_k: 20\n  top_p: 0.9\nvariables:\n  optional:\n    workspace:\n      description: ${sentence(i, 5)}\ntoolsList:\n  - f${group}\n`,
      ],
      [
        `workflows/f${i}.yml`,
        `title: ${sentence(i, 6)}\nsteps:\n  - action: f${group}\n  - agent: f${group + 1}\n  - adaptater: prequery\n`,
      ],
      [`adaptaters/f${i}.js`, `${body}export { run as action }\n`],
      [
        `cmds/f${i}.js`,
        `${body}export const cmd = { name: "f${i} [args...]", description: "${sentence(i, 6)}", run }\n`,
      ],
      [
        `skills/f${i}/SKILL.md`,
        `---\nname: f${i}\ndescription: ${sentence(i, 25)}\n---\n\n# ${sentence(i, 3)}\n\n${sentence(i + 3, 140)}\n`,
      ],
    ]
    const [name = "", text = ""] = files[i % 6] ?? []
    yield [`features/${name}`, text]
  }
}

const takesText = "arguments: { text: { required: true } }"
const python = (imports: string): string =>
  `"""\n# tool\n${takesText}\npreload: [pandas]\n"""\nimport ${imports}\nprint(sys.argv[1])\n`
const number = "{ type: number, required: true }"

export const callFeatures = (modelUrl: string, interpreter: string): Record<string, string> => ({
  "featuresmith.yml": JSON.stringify({ backends: { local: { url: modelUrl } }, python: interpreter }),
  "unsynced.yml": "runs: { sync: false }",
  "features/agents/assistant.yml":
    'prompt: "{prompt}"\nmodel: mock\ntemplate: { system: Be brief. }\ntools: [add]',
  "features/actions/add.js": `${header(`description: Adds\narguments: { a: ${number}, b: ${number} }`)}export { add as action } from "../../../../work.ts"`,
  "features/actions/next.js": `${header(`arguments: { n: ${number} }\noutput: { properties: { n: ${number} } }`)}export const action = async ({ n }) => ({ n: n + 1 })`,
  "features/workflows/chain.yml": `tool: { arguments: { n: ${number} } }\nsteps:\n${"  - action: next\n".repeat(workflowSteps)}`,
  "features/actions/shell.yml": `tool: { ${takesText} }\ncmd: echo`,
  "features/actions/bare.py": python("sys"),
  "features/actions/stdlib.py": python("sys, json, re, pathlib, datetime, urllib.request"),
  "features/actions/frames.py": python("sys, pandas"),
})

/** Each makes one agent call, with its tool on offer. */
export const bundledPrograms: Record<string, string> = {
  "main.js": `import * as Effect from "effect/Effect"
import { Features } from "featuresmith"
import { catalog } from "./features.embed.ts"
import { agents } from "./features.gen.ts"
const { text } = await Effect.runPromise(Effect.provide(agents.assistant({ prompt: "Hello" }), Features.layer({ catalog })))
console.log(text.length)
process.exit()`,
  "ai-sdk.js": `import { agent } from "../../contenders/ai-sdk.ts"
console.log((await agent("Hello")).length)
process.exit()`,
}

/** Features whose services and schemas are in code: half are actions, a quarter agents in rings, a quarter workflows. */
export function* codedFeatures(count: number): Iterable<readonly [string, string]> {
  const groups = count / 4
  const services = Array.from(
    { length: 20 },
    (_, i) => `export class S${i} extends Context.Service<S${i}, { readonly n: number }>()("S${i}") {}`,
  )
  yield ["src/services.ts", ['import { Context } from "effect"', ...services].join("\n")]
  for (let i = 0; i < 2 * groups; i++)
    yield [
      `features/actions/a${i}.ts`,
      `import { Schema } from "effect"
import { S${i % 20} } from "../../src/services.js"
export const description = "${sentence(i, 6)}"
export const input = Schema.Struct({ text: Schema.String, n${i}: Schema.optionalKey(Schema.Int) })
export const output = Schema.Struct({ text: Schema.String, m${i}: Schema.Int })
export const action = ({ text }: typeof input.Type) => S${i % 20}.useSync(({ n }) => ({ text, m${i}: n }))`,
    ]
  for (let i = 0; i < groups; i++) {
    const next = i - (i % 5) + ((i + 1) % 5)
    yield [`features/agents/g${i}.yml`, `prompt: "{prompt}"\ntool: {}\ntools: [a${i}, g${next}, g${i >> 1}]`]
    yield [
      `features/workflows/w${i}.yml`,
      `steps:
  - { id: a, action: a${2 * i}, with: { text: "{input.text}" } }
  - { id: g, agent: g${i}, with: { prompt: "{a.text}" } }
  - { action: a${2 * i + 1}, with: { text: "{g.text}", n${2 * i + 1}: "{a.m${2 * i}}" } }`,
    ]
  }
}
