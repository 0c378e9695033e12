description: Answer a ticket, and keep it
output: ../../src/schemas.ts#Ticket
steps:
  - { id: answer, agent: support, with: { prompt: "{input.text}" } }
  - action: save-ticket
    with:
      id: "{input.id}"
      email: "{input.email}"
      text: "{input.text}"
      kind: "{answer.output.kind}"
      reply: "{answer.output.reply}"
