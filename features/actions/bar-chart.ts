/*
# tool
description: Draw labelled values as a bar chart
arguments:
  bars:
    required: true
    items:
      properties:
        label: { type: string, required: true }
        value: { type: number, minimum: 0, required: true }
  width: { type: integer, minimum: 1, default: 40 }
*/
import type { ActionArgs } from "featuresmith"

interface Bar {
  readonly label: string
  readonly value: number
}

export function action({ bars, width }: ActionArgs<{ bars: ReadonlyArray<Bar>; width: number }>): string {
  const widest = Math.max(...bars.map(({ label }) => label.length))
  const highest = Math.max(1, ...bars.map(({ value }) => value))
  return bars
    .map(
      ({ label, value }) =>
        `${label.padEnd(widest)}  ${"█".repeat(Math.ceil((value / highest) * width))} ${value}`,
    )
    .join("\n")
}
