description: Tickets go to the right queue
agent: triage
trials: 3
threshold: 0.6
cases: triage.jsonl
