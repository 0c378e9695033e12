description: Review the diff of one file
prompt: |-
  Review this change to {path}:

  {prompt}
template:
  system: You review code. Report real faults only, and none where there are none.
variables:
  required:
    path: { description: The file's path }
inferParams:
  temperature: 0
output:
  properties:
    findings:
      required: true
      items:
        properties:
          severity: { enum: [high, low], required: true }
          problem: { type: string, required: true }
