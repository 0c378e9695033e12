/*
# tool
description: Take image paths and then a prompt, and attach the images for the next agent
output: { type: string }
*/
import { readFileSync } from "node:fs"

export function action([...values], options) {
  if (values.length < 2) throw new Error("give one or more image paths, then a prompt")
  const prompt = values.pop()
  options.params.images = values.map((path) => readFileSync(path, "base64"))
  return prompt
}
