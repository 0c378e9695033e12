/** File names as the most lenient disk reads them. */

/** Without what macOS or Windows disregards: case, invisible characters, final dots and spaces, a stream's name. */
export const folded = (path: string): string =>
  path
    .normalize("NFKC")
    .toLowerCase()
    .replace(/\p{Cf}/gu, "")
    .split(/(?=[\\/])/)
    .map((part, i) =>
      i === 0 && /^[a-z]:$/.test(part) ? part : part.replace(/:.*|(?<=[^. \\/])[. ]+$/s, ""),
    )
    .join("")

/** `.env`, `.env.local`, `prod.env` and `.envrc`, but not a sample that is meant to be shared. */
export const isEnvName = (name: string): boolean =>
  /^\.env(rc)?($|[.~_-])|\.env$/.test(folded(name)) && !/\.(example|sample|template)$/.test(folded(name))
