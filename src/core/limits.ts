/** Every limit, with its default. `limits:` in the config overrides any of them. */

const MiB = 1024 * 1024

export const defaultLimits = {
  /** Bytes in a feature file, an include, a skill's bundled file or a file of the workspace. */
  fileSize: 8 * MiB,
  /** Values in a YAML file once its aliases are expanded. */
  yamlNodes: 200_000,
  /** Levels of nesting in a YAML file. */
  yamlDepth: 64,
  /** Folder levels searched under `skills/`. */
  skillDepth: 10,
  /** Bytes that a process may write, stdout and stderr together. */
  processOutput: 128 * MiB,
  /** Bytes in one streamed model reply, with its framing. */
  streamSize: 256 * MiB,
  /** Characters in the result of one tool call. */
  toolResult: 4 * MiB,
  /** Characters that Read, Glob, Grep or Bash gives. The rest is cut. */
  workspaceOutput: 50_000,
  /** The longest `timeout` of a Bash command. */
  commandMillis: 600_000,
  /** Model replies in one agent run. */
  turns: 250,
  /** Turns in a row in which a model makes calls that it has just made. One that gets a new result counts a quarter. */
  repeats: 8,
  /** Times that a model is asked to correct a reply that does not fit `output:`. */
  outputRetries: 2,
  /** Tool calls in one model reply. */
  toolCalls: 256,
  /** Features calling features. */
  depth: 24,
  /** Items in an `each`. */
  fanOut: 100_000,
  /** Python interpreters kept ready. */
  pythonSpares: 4,
}

export type Limits = Readonly<typeof defaultLimits>

export const raiseLimit = (limit: keyof Limits): string => `raise limits.${limit} in featuresmith.yml`
