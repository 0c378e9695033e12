/*
# tool
description: Read a skill's instructions, or one of the files that they mention
parallelCalls: true
arguments:
  name: { description: The skill's name, required: true }
  file: { description: "A file in the skill's folder, such as references/api.md" }
output: { type: string }
*/
import { Skills } from "featuresmith"

export const action = ({ name, file }) => Skills.use((skills) => skills.read(name, file))
