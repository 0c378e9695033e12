/*
# tool
description: Greet somebody
arguments:
  name: { description: Who to greet, required: true }
output:
  properties:
    greeting: { type: string, required: true }
*/
import type { ActionArgs } from "featuresmith"

export function action({ name }: ActionArgs<{ name: string }>): { greeting: string } {
  return { greeting: `Hello, ${name}!` }
}
