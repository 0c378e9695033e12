import { readFileSync } from "node:fs"

/** As base64. A model may choose the path, so no other kind of file is read. */
export function readImage(path) {
  const bytes = readFileSync(path)
  if (!/^(\x89PNG|\xff\xd8\xff|GIF8|RIFF....WEBP|BM)/s.test(bytes.toString("latin1", 0, 12)))
    throw new Error(`${path} is not a PNG, JPEG, GIF, WebP or BMP image`)
  return bytes.toString("base64")
}
