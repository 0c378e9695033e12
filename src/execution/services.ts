/** The resources that runs share. Each is loaded on first use, and ends with its layer. */
import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type { ChildProcess } from "node:child_process"
import type { McpError } from "../core/errors.ts"
import type { Named } from "../core/plain.ts"
import type { McpServer } from "../definition/feature.ts"
import type { ToolSpec } from "../model/model.ts"

export interface McpTool extends ToolSpec {
  /** The text for the model, or a failure with the text for the model. */
  readonly call: (args: Named) => Effect.Effect<string | Illustrated, McpError>
}

/** A tool's result with images. */
export class Illustrated {
  readonly text: string
  readonly images: ReadonlyArray<string>

  constructor(text: string, images: ReadonlyArray<string>) {
    this.text = text
    this.images = images
  }
}

export interface McpOffer {
  readonly tools: ReadonlyArray<McpTool>
  readonly instructions: string | undefined
  /** Whether the server has changed its list since. */
  readonly hasChanged: () => boolean
}

export interface McpClientsShape {
  /** The server's tools. It stays up at least as long as the scope. */
  readonly toolsOf: (server: McpServer) => Effect.Effect<McpOffer, McpError, Scope.Scope>
}

export class McpClients extends Context.Service<McpClients, McpClientsShape>()("featuresmith/McpClients") {}

/** Python interpreters that wait, ready, for one call of a script. */
export interface SparesShape {
  /** One that was started in the present working directory and environment, if there is one. */
  readonly take: (interpreter: string, script: string) => ChildProcess | undefined
  readonly prepare: (interpreter: string, script: string, start: () => ChildProcess) => void
}

export class Spares extends Context.Service<Spares, SparesShape>()("featuresmith/Spares") {}
