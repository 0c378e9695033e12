/** Modules as TypeScript and bundlers see them: which file an import names, and that file as JavaScript. */
import * as Result from "effect/Result"
import { dirname, resolve, sep } from "node:path"
import { statOf } from "./files.ts"
import { onFirstUse, oxc, oxcResolver, oxcTransform } from "./libraries.ts"

export const isTypeScript = (path: string): boolean => /\.(m?ts|tsx)$/i.test(path)
export const isRelative = (specifier: string): boolean => /^\.\.?(\/|$)/.test(specifier)
export const isInstalled = (path: string): boolean => path.includes(`${sep}node_modules${sep}`)

export type Resolver = (specifier: string, importer: string) => Result.Result<string, string>

/** It remembers what it has seen of the disk. */
export const makeResolver = (): Resolver => {
  const options = {
    conditionNames: ["node", "import"],
    extensions: [".ts", ".tsx", ".mts", ".js", ".mjs", ".cjs", ".json"],
    extensionAlias: { ".js": [".js", ".ts", ".tsx"], ".jsx": [".tsx"], ".mjs": [".mjs", ".mts"] },
  }
  const plain = onFirstUse(() => new (oxcResolver().ResolverFactory)(options))
  const mapping = onFirstUse(() => plain().cloneWithOptions({ ...options, tsconfig: "auto" }))
  return (specifier, importer) => {
    const written = isRelative(specifier) ? resolve(dirname(importer), specifier) : undefined
    if (written && statOf(written)?.isFile()) return Result.succeed(written)
    const { path, error = "" } = mapping().resolveFileSync(importer, specifier)
    // A tsconfig.json that extends a package which production lacks must break only what needs its paths.
    const found = path ?? plain().resolveFileSync(importer, specifier).path
    return found ? Result.succeed(found) : Result.fail(error)
  }
}

/** With a source map. An import that is used only as a type is left out. Throws a SyntaxError. */
export const transpile = (path: string, text: string): string => {
  const lang = /x$/i.test(path) ? "tsx" : "ts"
  const { code, map, errors } = oxcTransform().transformSync(path, text, {
    lang,
    sourceType: "module",
    sourcemap: true,
  })
  const fault = errors.find(({ severity }) => String(severity) === "Error")
  if (fault) throw new SyntaxError(`${path}: ${fault.codeframe?.trim() ?? fault.message}`)
  if (
    /^\s*(export )?@[A-Za-z_$]/m.test(code) &&
    oxc()
      .parseSync(path, text)
      .program.body.some((node) => JSON.stringify(node).includes('"type":"Decorator"'))
  )
    throw new SyntaxError(`${path} has a decorator, which Node cannot run`)
  return `${code}//# sourceMappingURL=data:application/json;base64,${Buffer.from(JSON.stringify(map)).toString("base64")}`
}

/** JSON as a module that also exports each key. */
export const jsonAsModule = (text: string): string => {
  const data: unknown = JSON.parse(text)
  const keys = Array.isArray(data) ? [] : Object.keys(Object(data))
  const named = keys
    .filter((key) => key !== "default" && /^[A-Za-z_$][\w$]*$/.test(key))
    .map((key, i) => `const _${i} = data.${key}; export { _${i} as ${key} }`)
  return [`const data = JSON.parse(${JSON.stringify(text)}); export default data`, ...named].join("\n")
}
