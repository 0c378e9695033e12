description: Draft a reply to a ticket
variables:
  optional: [advice, draft, notes]
prompt: |-
  Write the reply to this support ticket. {advice}

  Ticket: {prompt}
  Your last draft, if any: {draft}
  What to improve: {notes}
