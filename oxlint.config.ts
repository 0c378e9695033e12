import { defineConfig, type OxlintOverride } from "oxlint"

/** The folders of `src/`. Each imports only from those before it, types included. */
const layers =
  "core platform schema definition discovery codegen model skills execution durable evals api cli".split(" ")

const direction = layers.slice(0, -1).map((layer, i): OxlintOverride => ({
  files: [`src/${layer}/**`],
  rules: {
    "no-restricted-imports": [
      "error",
      {
        patterns: [
          {
            regex: `^(\\.\\./)+(${layers.slice(i + 1).join("|")})/|^featuresmith`,
            message: `${layer}/ may import only from the folders before it: see docs/architecture.md`,
          },
        ],
      },
    ],
  },
}))

export default defineConfig({
  plugins: ["typescript", "unicorn", "oxc", "import"],
  categories: { correctness: "error" },
  rules: {
    "import/no-cycle": "error",
    "no-console": "error",
    "no-sequences": "error",
    "no-unused-vars": ["error", { ignoreRestSiblings: true, argsIgnorePattern: "^_" }],
    "typescript/consistent-type-imports": [
      "error",
      { disallowTypeAnnotations: false, fixStyle: "inline-type-imports" },
    ],
    "typescript/no-explicit-any": "error",
    "typescript/no-import-type-side-effects": "error",
    "typescript/no-non-null-assertion": "error",
    "typescript/switch-exhaustiveness-check": ["error", { considerDefaultExhaustiveForUnions: true }],
  },
  overrides: [
    ...direction,
    // `import("…")` as a type would get past the rule above.
    {
      files: ["src/**"],
      excludeFiles: ["src/platform/libraries.ts", "src/cli/**"],
      rules: { "typescript/consistent-type-imports": ["error", { fixStyle: "inline-type-imports" }] },
    },
    {
      files: ["src/cli/bin.ts", "src/api/promise/**", "{scripts,examples,bench,test}/**"],
      rules: { "no-console": "off" },
    },
    {
      files: ["test/**"],
      rules: { "typescript/no-explicit-any": "off", "typescript/no-non-null-assertion": "off" },
    },
  ],
  ignorePatterns: ["**/*.gen.ts", "**/features.embed.ts"],
})
