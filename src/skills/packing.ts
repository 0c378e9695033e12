/** Indexes as bytes. They are caches: one that is damaged, or that another Node or release wrote, reads as absent. */
import * as Result from "effect/Result"
import { deserialize, serialize } from "node:v8"
import { crc32 } from "node:zlib"
import { version } from "../platform/package.ts"

/** Raise its number when what is packed, or how text is indexed, changes between releases of one version. */
const format = crc32(`${version} 1`)

export const pack = (value: object): Uint8Array => {
  const bytes = serialize(value)
  const seal = Buffer.alloc(4)
  seal.writeUInt32LE(crc32(bytes, format))
  return Buffer.concat([bytes, seal])
}

export const unpack = <Value extends object>(packed: unknown): Value | undefined => {
  if (!(packed instanceof Uint8Array) || packed.length < 4) return undefined
  const bytes = packed.subarray(0, -4)
  if (Buffer.from(packed.subarray(-4)).readUInt32LE() !== crc32(bytes, format)) return undefined
  return Result.getOrUndefined(Result.try((): Value => deserialize(bytes)))
}
