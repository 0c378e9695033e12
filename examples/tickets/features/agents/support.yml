description: Sort a customer's ticket, and write the reply
template:
  system: |
    {file:../fragments/voice.md}
    Look the customer's orders up before you speak of one.
prompt: "{prompt}"
tools: [recent-orders]
skills: [refunds]
output: ../../src/schemas.ts#Answer
