/** The servers of the `.mcp.json` beside the config. What is wrong with one matters only to the agents that name it. */
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import { join } from "node:path"
import { error, type Finding, isError } from "../core/finding.ts"
import { type Named, own } from "../core/plain.ts"
import { didYouMean } from "../core/suggest.ts"
import { parseJson } from "../core/text.ts"
import type { ListedServer, Mention } from "../definition/feature.ts"
import { readServers, withOurReferences } from "../definition/mcp-servers.ts"
import { statOf } from "../platform/files.ts"
import { onFirstUse } from "../platform/libraries.ts"
import type { Config } from "./config.ts"
import type { Sources } from "./sources.ts"

export interface McpFile {
  readonly has: (name: string) => boolean
  readonly server: (wanted: Mention) => Result.Result<ListedServer, Finding>
}

export const mcpFileOf = ({ directory }: Config, sources: Sources): McpFile => {
  const path = join(directory, ".mcp.json")
  const read = onFirstUse((): Result.Result<Named, string> => {
    const text = Result.mapError(sources.text(path), ({ message }) => message)
    if (!statOf(path) || sources.bundle) return Result.succeed({})
    return Result.flatMap(Result.flatMap(text, parseJson), (file) => {
      const servers = Predicate.isObject(file) && (file.mcpServers ?? file.servers ?? file)
      return Predicate.isObject(servers) ? Result.succeed(servers) : Result.fail('it has no "mcpServers"')
    })
  })
  const servers = (): Named => Result.getOrElse(read(), () => ({}))
  return {
    has: (name) => Object.hasOwn(servers(), name),
    server: ({ name, at }) => {
      const refuse = (why: string, fix?: string) =>
        Result.fail(error("unknown-server", at, `the MCP server "${name}" ${why}`, fix))
      const file = read()
      if (Result.isFailure(file)) return refuse(`cannot be read from ${path}: ${file.failure}`)
      const entry = own(file.success, name)
      if (entry === undefined)
        return refuse(
          'has no "command" or "url", and is not in .mcp.json',
          didYouMean(name, Object.keys(servers())),
        )
      const findings: Array<Finding> = []
      const [server] = readServers(withOurReferences({ [name]: entry }, [], findings), [], findings)
      if (server?.isDisabled) return Result.succeed(server)
      const { message = 'it needs "command" or "url"', fix } = findings.find(isError) ?? {}
      return server?.transport && !findings.some(isError)
        ? Result.succeed(server)
        : refuse(`is wrong in ${path}: ${message}`, fix)
    },
  }
}
