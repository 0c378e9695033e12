tool:
  description: Draft a message for the staged changes
steps:
  - { id: diff, action: staged-diff, with: {} }
  - { id: draft, agent: commit-writer, with: { prompt: "{diff}" } }
result: "{draft.output.subject}\n\n{draft.output.body}"
