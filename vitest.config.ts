import { join } from "node:path"
import { defineConfig } from "vitest/config"

// Tests run the build as Node loads it, so that scripts go through the real module hooks.
const shared = { server: { deps: { external: [/\/dist\//] } }, testTimeout: 60_000, hookTimeout: 120_000 }

// Hundreds of processes load Effect, and would each compile it.
process.env.NODE_COMPILE_CACHE = join(import.meta.dirname, "node_modules", ".cache", "node")

export default defineConfig({
  test: {
    maxWorkers: 3,
    projects: [
      {
        test: {
          ...shared,
          name: "unit",
          include: ["test/**/*.test.ts"],
          exclude: ["test/{cluster,live,slow}/**"],
        },
      },
      ...["cluster", "live", "slow"].map((name) => ({
        test: {
          ...shared,
          name,
          include: [`test/${name}/*.test.ts`],
          testTimeout: name === "cluster" ? 90_000 : 600_000,
        },
      })),
    ],
  },
})
