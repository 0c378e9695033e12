description: Triage a ticket, revise a reply until the critic passes it, and send what a person makes of it
steps:
  - { id: triage, agent: triage, with: { prompt: "{input.text}" } }
  - id: advice
    switch: "{triage.output.kind}"
    cases:
      bug: [{ action: file-bug, with: { id: "{input.id}", text: "{input.text}" } }]
      refund: [{ ask: { prompt: "What may be offered for: {input.text}", default: Offer a full refund. } }]
      question: []
  - id: draft
    repeat:
      - id: reply
        agent: writer
        with:
          prompt: "{input.text}"
          advice: "{advice}"
          draft: "{previous.reply.text}"
          notes: "{previous.grade.output.notes}"
      - { id: grade, agent: critic, with: { prompt: "{reply.text}", ticket: "{input.text}" } }
    until: "{grade.output.ok}"
    max: 3
  - id: edited
    ask: { prompt: "Edit the reply to {input.email}", default: "{draft.reply.text}" }
  - { action: send-reply, with: { email: "{input.email}", reply: "{edited}" } }
result: "{edited}"
