/**
 * Effect's modules import each other over a thousand times, and for each Node asks the disk where the file is and what
 * kind. That is a quarter of a command's time, and the answer is always the same.
 */
import nodeModule from "node:module"

export const shortenEffectImports = (): void => {
  const folder = new URL(".", import.meta.resolve("effect")).href
  nodeModule.registerHooks({
    resolve: (specifier, context, next) =>
      specifier.startsWith(".") && context.parentURL?.startsWith(folder)
        ? { url: new URL(specifier, context.parentURL).href, format: "module", shortCircuit: true }
        : next(specifier, context),
  })
}
