/*
# tool
description: Merge the reviews of several files into one verdict, the gravest findings first
arguments:
  files:
    required: true
    items: { properties: { path: { type: string, required: true } } }
  reviews:
    required: true
    items:
      properties:
        output:
          required: true
          properties:
            findings:
              required: true
              items:
                properties:
                  severity: { enum: [high, low], required: true }
                  problem: { type: string, required: true }
*/
import type { ActionArgs } from "featuresmith"

interface Finding {
  readonly severity: "high" | "low"
  readonly problem: string
}

interface Reviewed {
  readonly files: ReadonlyArray<{ readonly path: string }>
  readonly reviews: ReadonlyArray<{ readonly output: { readonly findings: ReadonlyArray<Finding> } }>
}

export interface Report {
  readonly verdict: "ship" | "fix"
  readonly findings: ReadonlyArray<Finding & { readonly path: string }>
}

export function action({ files, reviews }: ActionArgs<Reviewed>): Report {
  const findings = files
    .flatMap(({ path }, i) => (reviews[i]?.output.findings ?? []).map((finding) => ({ path, ...finding })))
    .sort((a, b) => a.severity.localeCompare(b.severity))
  return { verdict: findings[0]?.severity === "high" ? "fix" : "ship", findings }
}
