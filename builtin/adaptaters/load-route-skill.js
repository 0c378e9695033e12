/*
# tool
description: Put the skill that the previous agent named in front of the original request
output: { properties: { prompt: { type: string, required: true } } }
*/
import * as Effect from "effect/Effect"
import { Skills } from "featuresmith"

export const action = ({ text = "", cmdArgs = [] }) => {
  const request = cmdArgs.prompt ?? Object.values(cmdArgs).join(" ")
  const [name = ""] = text.match(/[\p{L}\p{N}_]+(?:[.-][\p{L}\p{N}_]+)*/u) ?? []
  return Skills.use((skills) => skills.load(name)).pipe(
    Effect.map((skill) => ({ prompt: `${skill.text}\n\n${request}` })),
    Effect.catchTag("FeatureNotFound", () => Effect.succeed({ prompt: request })),
  )
}
