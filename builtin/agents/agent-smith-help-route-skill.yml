description: Name the skill that best fits a request
prompt: |-
  Which one of these skills would help most with the request below?

  {skills}

  The request: {prompt}
template:
  system: >-
    If no listed skill fits, search with find-skill. Reply with the skill's name alone, or with "none" if no
    skill fits. Do not carry the request out.
skills: auto
inferParams: { temperature: 0 }
