import { expect, it } from "vitest"
import { agent } from "../support/agents.ts"
import { js, project } from "../support/project.ts"

const features = {
  "agents/triage.yml": agent(`tools: [mail]
variables: { optional: { tone: { enum: [warm, dry] } } }
output: { properties: { severity: { enum: [low, high], required: true }, tags: { type: array, items: { type: string } } } }`),
  "agents/grader.yml": 'prompt: "{rubric}: {prompt}"\nvariables: { required: [rubric] }',
  "agents/scorer.yml": agent("output: { properties: { score: { type: integer } } }"),
  "agents/blind.yml": "prompt: Is it good?\nvariables: { optional: [x] }",
  "agents/included.yml": 'prompt: "{file:rubric.txt}"',
  "agents/rubric.txt": "Is it good?",
  "agents/served.yml": agent("mcp: { files: { command: x, tools: [read, write] }, web: { command: y } }"),
  "agents/coder.yml": agent("tools: [Bash]"),
  "actions/mail.yml": "cmd: mail\ntool: { arguments: { to: { required: true } } }\noutput: { enum: [sent] }",
  "actions/other.js": js("() => 1"),
  "workflows/flow.yml":
    'steps:\n  - { agent: triage, with: { prompt: "{input.text}" } }\n  - { id: edit, ask: { prompt: Edit } }',
  "skills/tone/SKILL.md": "---\ndescription: Tone\n---\nBe kind.",
}
const ofCase = (more: string) => `agent: triage\ndoubles: { mail: sent }\ncases:\n  - input: x\n    ${more}`
const expecting = (what: string) => ofCase(`expect:\n      ${what}`)
const headed = (head: string, input = "x") => `${head}\ncases:\n  - input: ${input}\n    expect: { text: a }`

const mistakes: Array<[text: string, code: string, line: number]> = [
  [headed("agent: trage"), "unknown-feature", 1],
  [headed("agent: triage\nworkflow: flow"), "invalid-value", 2],
  [headed("agent: triage\nallow: [mail]\nthreshold: 90"), "invalid-value", 3],
  ["agent: triage\ncases: []", "empty-case", 2],
  ["agent: triage\ncases: gone.jsonl", "missing-include", 2],
  [headed("agent: triage\nallow: [mail]", "{ promt: x }"), "unknown-argument", 4],
  [headed("agent: triage\nallow: [mail]", "{ tone: dry }"), "missing-argument", 4],
  [headed("agent: triage\nallow: [mail]", "{ prompt: x, tone: cold }"), "type-mismatch", 4],
  [ofCase("name: nothing"), "empty-case", 4],
  [ofCase("expect: { notCalls: [] }"), "empty-case", 4],
  [ofCase("expects: { text: a }"), "unknown-key", 5],
  [expecting("outptu: { severity: low }"), "unknown-key", 6],
  [expecting("output: {}"), "empty-case", 6],
  [expecting("calls:"), "empty-case", 6],
  [expecting('text: ""'), "empty-case", 6],
  [expecting("text: 1.10"), "invalid-value", 6],
  [expecting('text: { matches: "(" }'), "invalid-value", 6],
  [expecting("output: { severty: low }"), "unknown-field", 6],
  [expecting("output:\n        severity: hihg"), "type-mismatch", 7],
  [expecting("output: { tags: [1] }"), "type-mismatch", 6],
  ["action: other\ncases:\n  - expect: { output: 12345678901234567891 }", "invalid-value", 3],
  [expecting("judge: { agent: included }"), "missing-argument", 6],
  [expecting("calls: [mial]"), "unknown-tool", 6],
  [expecting("calls: [other]"), "unknown-tool", 6],
  [expecting("notCalls: [mial]"), "unknown-tool", 6],
  [expecting("notCalls: [{ mail: { too: x } }]"), "unknown-field", 6],
  [expecting("error: ShellEror"), "impossible-case", 6],
  [expecting("skills: [tones]"), "unknown-skill", 6],
  [expecting("judge: { agent: gradr }"), "unknown-feature", 6],
  [expecting("judge: { agent: grader }"), "missing-argument", 6],
  [expecting("judge: { agent: blind }"), "missing-argument", 6],
  [expecting("judge: { agent: scorer }"), "type-mismatch", 6],
  [expecting("judge: { agent: grader, with: { rubric: a, scale: 5 } }"), "unknown-argument", 6],
  [expecting('judge: { agent: grader, with: { rubric: "{output.severty}" } }'), "unknown-field", 6],
  [headed("agent: triage"), "unguarded-tool", 1],
  [headed("workflow: flow", "{ text: x }"), "unguarded-tool", 1],
  [headed("agent: served\nallow: [read, web/*]"), "unguarded-tool", 1],
  [headed("agent: served\nallow: [files/*, web/get]"), "unguarded-tool", 1],
  [headed("agent: coder\nallow: [Bash]"), "unguarded-tool", 2],
  [headed("agent: served\nallow: [files/*, web/*]\ndoubles: { files/wirte: x }"), "unknown-tool", 3],
  [headed("agent: triage\ndoubles: { mail: lost }"), "type-mismatch", 2],
  [headed("agent: triage\nallow: [mail]\ndoubles: { triage: { severity: low } }"), "invalid-value", 3],
  [headed("workflow: flow\nallow: [mail, triage]", "{ text: x }"), "invalid-value", 2],
  [`${headed("workflow: flow\nallow: [mail]", "{ text: x }")}\n    answers: { edti: x }`, "unknown-step", 6],
  [
    `${headed("workflow: flow\nallow: [mail]", "{ text: x }")}\n    answers: { edit: [x] }`,
    "type-mismatch",
    6,
  ],
]

const problemsOf = async (files: Record<string, string>) =>
  (await project({ ...features, ...files }).problems())
    .filter((each) => each.includes("evals/"))
    .map((each) => each.replace(/:\d+$/, ""))

it.each(mistakes)("check rejects %j", async (text, code, line) => {
  expect(await problemsOf({ "features/evals/e.yml": text })).toEqual([`error ${code} evals/e.yml:${line}`])
})

it("check takes what is right, and a double covers all that is beyond it", async () => {
  expect(
    await problemsOf({
      "features/evals/a.yml": headed("workflow: flow\ndoubles: { triage: { severity: low } }", "{ text: x }"),
      "features/evals/b.yml": headed(
        "agent: served\nallow: [read, web/*]\ndoubles: { files/write: ok, web/post: ok }",
      ),
      "features/evals/c.yml": expecting(
        "{ output: { tags: null }, calls: [{ mail: { to: a } }], notCalls: [other] }",
      ),
    }),
  ).toEqual([])
})

it("check names the line of a file of cases, however that was saved", async () => {
  const lines = [
    '{"input": "a", "expect": {"output": {"severity": "low"}}}',
    "",
    '{"input": "b"}',
    "{oops",
    '{"input": "c", "expect": {"output": {"severity": "mid"}}}',
    '{"input": "a: \\"b\\":", "expect": {"text": ["x"]}}',
    '{"input": "d", "expect": {"text": "x", "text": "y"}}',
  ]
  expect(
    await problemsOf({
      "features/evals/e.yml": "agent: triage\nallow: [mail]\ncases: [e.jsonl]",
      "features/evals/e.jsonl": `\uFEFF${lines.join("\r\n")}\r\n`,
    }),
  ).toEqual([
    "error empty-case evals/e.jsonl:3",
    "error invalid-value evals/e.jsonl:4",
    "error type-mismatch evals/e.jsonl:5",
    "error invalid-value evals/e.jsonl:7",
  ])
})
