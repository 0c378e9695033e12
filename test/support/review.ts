/** The review example on a real git repository, for whichever copy of the CLI. */
import { execFileSync } from "node:child_process"
import { cpSync } from "node:fs"
import { join } from "node:path"
import { expect } from "vitest"
import { modelServer } from "./model-server.ts"
import { type Ended, type Project, repository } from "./project.ts"

export const expectReviewToWork = async (p: Project, cli: (args: Array<string>) => Promise<Ended>) => {
  const server = await modelServer(({ messages }) =>
    JSON.stringify({
      findings: [
        messages[1].content.includes("+eval")
          ? { severity: "high", problem: "eval" }
          : { severity: "low", problem: "style" },
      ],
    }),
  )
  cpSync(join(repository, "examples/review/features"), p.path("features"), { recursive: true })
  const git = (...args: Array<string>) =>
    execFileSync("git", ["-c", "user.name=test", "-c", "user.email=test@example.com", ...args], {
      cwd: p.dir,
      stdio: "ignore",
    })
  p.write({ ...server.config(), "a b.js": "1\n", "z.js": "1\n", "same.js": "1\n" })
  git("init")
  git("add", "a b.js", "z.js", "same.js")
  git("commit", "-m", "first")
  p.write({ "a b.js": "2\n", "z.js": "eval(x)\n" })

  expect(await cli(["codegen"])).toMatchObject({ status: 0 })
  for (const name of ["review", "review-in-code"]) {
    const { stdout, stderr } = await cli(["run", name])
    expect([stderr, JSON.parse(stdout || "0")]).toEqual([
      "",
      {
        verdict: "fix",
        findings: [
          { path: "z.js", severity: "high", problem: "eval" },
          { path: "a b.js", severity: "low", problem: "style" },
        ],
      },
    ])
  }
}
