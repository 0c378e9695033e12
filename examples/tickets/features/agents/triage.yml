description: Tell what kind of ticket it is
template:
  system: Sort support tickets. A bug is software that fails. A refund asks for money back. Anything else is a question.
shots:
  - { user: "Can I pay by invoice?", assistant: '{"kind": "question"}' }
  - { user: "The mug was chipped, so I would like my payment returned.", assistant: '{"kind": "refund"}' }
  - { user: "The basket page shows an error and will not load.", assistant: '{"kind": "bug"}' }
  - { user: "Where is your nearest shop?", assistant: '{"kind": "question"}' }
prompt: "{prompt}"
inferParams: { temperature: 0.2 }
output:
  properties:
    kind: { enum: [bug, refund, question], required: true }
