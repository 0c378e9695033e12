/*
# tool
description: Save a reusable way of doing something as a new skill
arguments:
  name: { description: "A short name, such as retry-flaky-tests", required: true }
  description: { description: What the skill is for and when to use it, required: true }
  content: { description: "The instructions, in Markdown", required: true }
  domain: { description: "Its field, such as testing" }
  triggers: { description: Words in a task that call for it, type: array, items: { type: string } }
  roles: { description: Roles that it suits, type: array, items: { type: string } }
output: { type: string }
*/
import * as Effect from "effect/Effect"
import { Skills } from "featuresmith"

export const action = (skill) =>
  Skills.use((skills) =>
    Effect.map(skills.learn(skill), ({ id }) => `Learned the skill ${id}, at low confidence`),
  )
