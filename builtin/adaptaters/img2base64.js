/*
# tool
description: Attach one image for the next agent, and pass the prompt on
arguments:
  prompt: { required: true }
  path: { description: The image's file, required: true }
output: { type: string }
*/
import { readImage } from "./_image.js"

export function action({ prompt, path }, { params }) {
  params.images = [readImage(path)]
  return prompt
}
