/** Files as text: which format a name stands for, and the one form in which parsers see its contents. */

export type Format = "yaml" | "javascript" | "typescript" | "python" | "markdown"

const formats = new Map<string, Format>([
  ["yml", "yaml"],
  ["yaml", "yaml"],
  ["js", "javascript"],
  ["mjs", "javascript"],
  ["ts", "typescript"],
  ["mts", "typescript"],
  ["py", "python"],
  ["md", "markdown"],
])

export const extensionOf = (path: string): string => path.slice(path.lastIndexOf(".") + 1).toLowerCase()

export const formatOf = (path: string): Format | undefined => formats.get(extensionOf(path))

/** No BOM, and LF line ends. */
export const cleanText = (text: string): string => text.replace(/^\uFEFF/, "").replace(/\r\n?/g, "\n")
