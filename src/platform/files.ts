/** Reading text, and writing so that a reader or a crash never meets half a file. */
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import * as fs from "node:fs"
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from "node:path"
import { StorageError } from "../core/errors.ts"
import { error, type Finding } from "../core/finding.ts"
import { type Limits, raiseLimit } from "../core/limits.ts"
import { cleanText } from "../core/source.ts"
import { messageOf } from "../core/text.ts"
import { isEnvName } from "./names.ts"

export const rootCause = (error: unknown): unknown =>
  Predicate.hasProperty(error, "cause") && error.cause !== undefined ? rootCause(error.cause) : error

export const storageError = (path: string, cause: unknown): StorageError =>
  cause instanceof StorageError
    ? cause
    : new StorageError({ path, cause, message: `${path}: ${messageOf(rootCause(cause))}` })

export const errorCode = (cause: unknown): unknown =>
  Predicate.hasProperty(cause, "code") ? cause.code : undefined

/** `undefined` for whatever cannot be reached: missing, a dangling link, a loop of links. */
export const statOf = (path: string): fs.Stats | undefined => {
  try {
    return fs.statSync(path, { throwIfNoEntry: false })
  } catch {
    return undefined
  }
}

/** With links followed; the path as it is, if it cannot be reached. */
export const realPath = (path: string): string =>
  Result.getOrElse(
    Result.try(() => fs.realpathSync.native(path)),
    () => path,
  )

/** Where a write to `path` would land: links are followed, also those that lead to nothing yet. */
export const destination = (path: string, links = 0): string => {
  const real = Result.try(() => fs.realpathSync.native(path))
  if (Result.isSuccess(real) || dirname(path) === path) return Result.getOrElse(real, () => path)
  const within = join(destination(dirname(path), links), basename(path))
  const target = Result.try(() => fs.readlinkSync(within))
  if (Result.isFailure(target)) return within
  if (links >= 40) throw new Error(`${path} is a loop of links`)
  return destination(resolve(dirname(within), target.success), links + 1)
}

const utf8 = new TextDecoder("utf-8", { fatal: true })

/** Clean text, or why there is none. Pass `size` when the file is already known to be a regular one. */
export const readText = (path: string, limits: Limits, size?: number): Result.Result<string, Finding> => {
  try {
    const stats = size === undefined ? fs.statSync(path) : undefined
    if (stats?.isFile() === false) return Result.fail(error("unreadable-file", 0, "it is not a regular file"))
    if ((stats?.size ?? size ?? 0) > limits.fileSize) {
      const message = `the file is larger than ${limits.fileSize} bytes`
      return Result.fail(error("file-too-large", 0, message, raiseLimit("fileSize")))
    }
    return Result.succeed(cleanText(utf8.decode(fs.readFileSync(path))))
  } catch (cause) {
    return Result.fail(
      errorCode(cause) === "ERR_ENCODING_INVALID_ENCODED_DATA"
        ? error("unreadable-file", 0, "the file is not UTF-8 text", "save it as UTF-8")
        : error("unreadable-file", 0, errorCode(cause) === "ENOENT" ? "no such file" : messageOf(cause)),
    )
  }
}

export const isInside = (folder: string, path: string): boolean => {
  const way = relative(folder, path)
  return way !== ".." && !way.startsWith(`..${sep}`) && !isAbsolute(way)
}

/** Whether `path` cannot be written or, if it does not exist, made. */
export const isReadOnly = (path: string): boolean =>
  statOf(path)
    ? Result.isFailure(Result.try(() => fs.accessSync(path, fs.constants.W_OK)))
    : isReadOnly(dirname(path))

/** Writes beside `path` and then moves into place. With `exclusive`, an existing file is an EEXIST error. */
export const writeAtomically = (path: string, text: string, { exclusive = false } = {}): void => {
  const existing = exclusive ? undefined : statOf(path)
  const target = existing ? realPath(path) : path
  const draft = join(dirname(target), `.${basename(target).slice(0, 50)}.${crypto.randomUUID()}.tmp`)
  fs.mkdirSync(dirname(target), { recursive: true })
  try {
    fs.writeFileSync(draft, text, { flush: true, mode: existing?.mode })
    if (existing) {
      // Only root may give a file away. The mode comes after, since the umask has taken from it.
      Result.try(() => fs.chownSync(draft, existing.uid, existing.gid))
      Result.try(() => fs.chmodSync(draft, existing.mode))
    }
    if (exclusive) fs.linkSync(draft, target)
    else fs.renameSync(draft, target)
  } finally {
    fs.rmSync(draft, { force: true })
  }
}

/** Makes the state's folder private, and ignored by git. One of the user's own may hold more, and is left as it is. */
export const makeStateDirectory = (directory: string): void => {
  const ignore = join(directory, ".gitignore")
  if (statOf(ignore)?.size) return
  const isNew = fs.mkdirSync(directory, { recursive: true, mode: 0o700 }) !== undefined
  if (isNew || basename(directory) === ".featuresmith") fs.writeFileSync(ignore, "*\n")
}

/** An empty file in the state's folder that only its owner can read, unless there is one. */
export const makeStateFile = (path: string): void => {
  makeStateDirectory(dirname(path))
  if (!statOf(path)) fs.writeFileSync(path, "", { flag: "a", mode: 0o600 })
}

/** By a dot, or as a file of secrets such as `prod.env`. */
export const isHidden = (way: string): boolean =>
  way.split(sep).some((part) => part.startsWith(".")) || isEnvName(basename(way))

/** The ways from a folder to the files within it, but for links and hidden ones. */
export const visibleFiles = (folder: string): Array<string> =>
  fs
    .readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => relative(folder, join(entry.parentPath, entry.name)))
    .filter((way) => !isHidden(way))
    .sort()
