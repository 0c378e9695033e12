tool:
  description: Review what has changed since a git revision
  arguments:
    base: { description: The revision to compare with, default: HEAD }
steps:
  - id: changed
    action: changed-files
    with: { base: "{input.base}" }
  - id: reviews
    agent: reviewer
    each: "{changed.files}"
    concurrency: 4
    with: { prompt: "{item.diff}", path: "{item.path}" }
    retry: 2
    timeout: 5 minutes
  - adaptater: merge-findings
    with: { files: "{changed.files}", reviews: "{reviews}" }
