import { describe } from "vitest"
import { finishedStepsNeverRunAgain } from "../support/finished-steps.ts"
import { project } from "../support/project.ts"

describe("on one machine, a finished step does not run again", () =>
  finishedStepsNeverRunAgain(async (files) => {
    const p = project(files).link()
    return { p, cli: (...args) => p.cli(args), deploy: async (edited) => p.write(edited) }
  }))
