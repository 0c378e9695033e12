/** The ways in which servers say that a request is too long for the model. */

const signs =
  /context (length|window|size|limit)|context_length|exceed_context|(prompt|input) is too long|input token count.*exceeds|input length exceeds|reduce the length|too many (input )?tokens|maximum prompt length|too large for model/i

const windows =
  /(?:n_ctx|maximum (?:context|prompt) length is|context (?:length|size|window) (?:of )?(?:only )?\(?|tokens >|tokens allowed \(|too large for model with) ?(\d{3,})/i
const counts =
  /(?:n_prompt_tokens|resulted in|too long:|token count \(|request has|requested(?: about)?|request \(|contains) ?(\d{3,})/i

export interface Overflow {
  /** In tokens, as far as the server says: its window, and what it was sent. */
  readonly window: number | undefined
  readonly tokens: number | undefined
}

export const overflowIn = (said: string): Overflow | undefined => {
  const figure = (pattern: RegExp): number | undefined =>
    Number(pattern.exec(said.replace(/(?<=\d),(?=\d{3})/g, ""))?.[1]) || undefined
  return signs.test(said) ? { window: figure(windows), tokens: figure(counts) } : undefined
}
