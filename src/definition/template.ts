/**
 * Prompt templates. Includes are the author's text and are spliced in first; everything else is filled in
 * one pass, so a value is never read as a template. The caller's prompt alone may name skills.
 */

const include = /\{file:[ \t]*([^{}\n]*[^{}\s])[ \t]*\}/g

export const includesIn = (template: string): Array<string> =>
  Array.from(template.matchAll(include), ([, path = ""]) => path)

/** Whether the caller's prompt may be sent: by the template itself, or by a file that it includes. */
export const mayUsePrompt = (template: string): boolean => /\{(prompt\}|file:)/.test(template)

export const spliceIncludes = (template: string, read: (path: string) => string): string =>
  template.replace(include, (_, path: string) => read(path))

export interface Fillers {
  /** The text for `{name}`; `undefined` leaves the braces as they are. */
  readonly value?: (name: string) => string | undefined
  /** The text for `%name`, or for `%name$` when `toSystem`; `undefined` leaves it as it is. */
  readonly skill?: (name: string, toSystem: boolean) => string | undefined
}

const placeholder =
  /\{([^{}\n]{1,200})\}|(?<![\p{L}\p{N}%/='])%([\p{L}\p{N}_]+(?:[.-][\p{L}\p{N}_]+)*)(\$|%?)/gu

export const fill = (template: string, { value, skill }: Fillers): string =>
  template.replace(
    placeholder,
    (whole, variable: string | undefined, name: string, marker: string) =>
      // `%name%` is SQL's pattern or Windows's variable.
      (variable === undefined
        ? marker === "%"
          ? undefined
          : skill?.(name, marker === "$")
        : value?.(variable)) ?? whole,
  )
