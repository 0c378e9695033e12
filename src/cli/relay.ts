/**
 * Keeps a stdio protocol out of scripts' reach. Node cannot repoint its own descriptors, so the server runs
 * in a child whose stdout is our stderr, and the protocol travels over a further descriptor.
 */
import * as Effect from "effect/Effect"
import { spawn } from "node:child_process"
import { Socket } from "node:net"
import type { Duplex } from "node:stream"
import { failure, type Stop } from "./root.ts"

const marker = "FEATURESMITH_RELAYED"

/** In the child: the protocol's channel. */
export const inheritedChannel = (): Duplex | undefined => {
  const relayed = process.env[marker] !== undefined
  delete process.env[marker]
  return relayed ? new Socket({ fd: 3, readable: true, writable: true }) : undefined
}

/** In the parent: runs this same command again, until it ends. It ends when our stdin does. */
export const relayToChild: Effect.Effect<void, Stop> = Effect.callback((resume) => {
  const child = spawn(process.execPath, [...process.execArgv, ...process.argv.slice(1)], {
    stdio: ["ignore", 2, 2, "pipe"],
    env: { ...process.env, [marker]: "1" },
  })
  const channel = child.stdio[3]
  if (channel instanceof Socket) process.stdin.pipe(channel.on("error", () => {})).pipe(process.stdout)
  child
    .on("error", ({ message }) => resume(Effect.fail(failure(message))))
    .on("close", (code) => resume(code === 0 ? Effect.void : Effect.fail(failure())))
  return Effect.callback<void>((ended) => void child.once("close", () => ended(Effect.void)).kill())
})
