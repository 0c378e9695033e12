description: Draft the message of a commit from its diff
prompt: |-
  Write the message of the commit that makes this change.

  {prompt}
template:
  system: "%commit-style"
output:
  properties:
    subject: { type: string, maxLength: 72, required: true }
    body: { type: string, required: true }
inferParams: { temperature: 0 }
