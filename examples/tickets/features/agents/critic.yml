description: Judge a draft reply
variables:
  required: [ticket]
prompt: |-
  Is this draft polite, and does it answer the ticket?

  Ticket: {ticket}
  Draft: {prompt}
output:
  properties:
    ok: { type: boolean, required: true }
    notes: { type: string, required: true }
