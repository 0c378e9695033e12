/** The SDK's stdio framing over a process group of ours, so that closing `npx` also ends the server that it started. */
import { ReadBuffer, serializeMessage, type Transport } from "@modelcontextprotocol/client"
import * as Effect from "effect/Effect"
import { type ChildProcess, spawn } from "node:child_process"
import { once } from "node:events"
import { inOwnGroup, type ProcessesShape } from "../../platform/processes.ts"

interface ServerCommand {
  readonly command: string
  readonly args: Array<string>
  readonly env: Record<string, string>
}

export const groupTransport = (
  { command, args, env }: ServerCommand,
  processes: ProcessesShape,
  maxBufferSize: number,
  onStderr: (text: string) => void,
): Transport => {
  const buffer = new ReadBuffer({ maxBufferSize })
  let child: ChildProcess | undefined
  const receive = (chunk: Buffer): void => {
    try {
      buffer.append(chunk)
      for (let message = buffer.readMessage(); message; message = buffer.readMessage())
        transport.onmessage?.(message)
    } catch (cause) {
      onStderr(String(cause))
      void transport.close()
    }
  }
  const transport: Transport = {
    start: async () => {
      const started = processes.start(() => spawn(command, args, { ...inOwnGroup, env, stdio: "pipe" }))
      child = started
      started.stdin?.on("error", () => {})
      started.stdout?.on("data", receive)
      started.stderr?.setEncoding("utf8").on("data", onStderr)
      started.on("exit", () => void transport.close()).on("close", () => transport.onclose?.())
      await once(started, "spawn")
    },
    send: async (message) => void child?.stdin?.write(serializeMessage(message)),
    close: async () => {
      child?.stdin?.end()
      if (child) await Effect.runPromise(processes.end(child))
    },
  }
  return transport
}
