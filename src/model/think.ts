/** Splits `<think>…</think>` from a reply's text, wherever the stream happens to cut the tags. */

const open = "<think>"
const close = "</think>"

/** The length of the longest end of `text` that could be the start of `tag`. */
const partialTag = (text: string, tag: string): number => {
  for (let length = Math.min(text.length, tag.length - 1); length > 0; length--)
    if (text.endsWith(tag.slice(0, length))) return length
  return 0
}

export class ThinkSplitter {
  #state: "start" | "thinking" | "after" | "text"
  #held = ""
  #echo: string
  /** What opened the thinking, if the reply itself did. */
  #opening = ""
  readonly #emit: (kind: "Text" | "Thinking", text: string) => void

  /** Thinking starts only at the head of a reply. A server that repeats the `prefill` has it taken off. */
  constructor(emit: (kind: "Text" | "Thinking", text: string) => void, opened: boolean, prefill = "") {
    this.#emit = (kind, text) => {
      if (text) emit(kind, text)
    }
    this.#state = opened || prefill.lastIndexOf(open) > prefill.lastIndexOf(close) ? "thinking" : "start"
    this.#echo = prefill
  }

  feed(chunk: string): void {
    if (this.#state === "text") return this.#emit("Text", chunk)
    let text = this.#held + chunk
    this.#held = ""
    if (this.#echo) {
      if (text.length < this.#echo.length && this.#echo.startsWith(text)) {
        this.#held = text
        return
      }
      if (text.startsWith(this.#echo)) text = text.slice(this.#echo.length)
      this.#echo = ""
    }
    if (this.#state === "thinking") {
      const end = text.indexOf(close)
      const safe = end >= 0 ? end : text.length - partialTag(text, close)
      this.#emit("Thinking", text.slice(0, safe))
      if (end >= 0) return this.#enter("after", text.slice(end + close.length))
      this.#held = text.slice(safe)
      return
    }
    const head = text.trimStart()
    if (this.#state === "after") return head ? this.#enter("text", head) : undefined
    if (head.startsWith(open)) {
      this.#opening = text.slice(0, text.indexOf(open) + open.length)
      return this.#enter("thinking", head.slice(open.length))
    }
    if (open.startsWith(head)) this.#held = text
    else this.#enter("text", text)
  }

  #enter(state: "thinking" | "after" | "text", rest: string): void {
    this.#state = state
    this.feed(rest)
  }

  /** The server sends the thinking apart, so the text holds none. */
  serverSplits(): void {
    if (this.#state === "thinking" && this.#opening === "") this.#state = "after"
  }

  /** Gives what opened the thinking, if that was never closed. */
  end(): string | undefined {
    this.#emit(this.#state === "thinking" ? "Thinking" : "Text", this.#held)
    this.#held = ""
    return this.#state === "thinking" ? this.#opening : undefined
  }
}
