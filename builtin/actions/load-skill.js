/*
# tool
description: Read a skill's instructions, or one of the files that they mention
parallelCalls: true
arguments:
  name: { description: The skill's name, required: true }
  file: { description: "A file in the skill's folder, such as references/api.md" }
output: { type: string }
*/
import * as Effect from "effect/Effect"
import { Skills } from "featuresmith"

const withFiles = ({ text, folder, files, unlisted }) =>
  [
    `${text}\n\nThis skill's folder is ${folder}, and its paths start there. It also holds:`,
    ...files.map((file) => `- ${file}`),
    ...(unlisted > 0 ? [`and ${unlisted} more`] : []),
  ].join("\n")

export const action = ({ name, file }) =>
  Skills.use((skills) => skills.load(name, file)).pipe(
    Effect.map((skill) => (file || skill.files.length === 0 ? skill.text : withFiles(skill))),
  )
