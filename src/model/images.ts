/** An image's data, which is base64, a data URI or a URL, in the forms that protocols take. */

const imageTypes = [
  ["iVBOR", "png"],
  ["R0lGO", "gif"],
  ["UklGR", "webp"],
] as const

export const imageUrl = (data: string): string =>
  /^(https?:\/\/|data:)/.test(data)
    ? data
    : `data:image/${imageTypes.find(([start]) => data.startsWith(start))?.[1] ?? "jpeg"};base64,${data}`

/** `undefined` for one that is only an address. */
export const imageBytes = (
  data: string,
): { readonly mediaType: string; readonly base64: string } | undefined => {
  const url = imageUrl(data)
  const [opening, mediaType] = /^data:([^;,]+)[^,]*;base64,/.exec(url) ?? []
  return opening && mediaType ? { mediaType, base64: url.slice(opening.length) } : undefined
}
