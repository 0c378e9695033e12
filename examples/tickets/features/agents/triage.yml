description: Tell what kind of ticket it is
prompt: |-
  What kind of support ticket is this?

  {prompt}
output:
  properties:
    kind: { enum: [bug, refund, question], required: true }
