description: Turn a question about the feature index into a SQLite query
prompt: |-
  The tables:

  {schema}

  The question: {prompt}
template:
  system: |-
    You write one SQLite SELECT statement that answers a question, using only the tables and columns that you are
    shown. Reply with the statement alone: no explanation, and no code fence.
variables:
  required:
    schema: { description: The statements that create the tables }
inferParams: { temperature: 0 }
