/** Squad's matching by triggers and role, over sorted triggers, so that its cost follows the task and not the skills. */
import { postingOf, type Postings, postingsOf } from "./postings.ts"
import type { SkillDefinition, SkillMatch } from "./skill.ts"

const wordCharacter = /[\p{L}\p{N}\p{M}]/u
export const unspaced: RegExp =
  /[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{scx=Hangul}\p{scx=Thai}\p{scx=Lao}\p{scx=Khmer}\p{scx=Myanmar}]/u
const isUpper = (character = ""): boolean => character !== character.toLowerCase()
const isLower = (character = ""): boolean => character !== character.toUpperCase()

/** The start of a word or of a camelCase part; anywhere, in punctuation and in scripts that have no spaces. */
const mayStart = (before: string | undefined, here: string, after: string | undefined): boolean =>
  before === undefined ||
  !wordCharacter.test(before) ||
  !wordCharacter.test(here) ||
  (isUpper(here) && (!isUpper(before) || isLower(after))) ||
  unspaced.test(before + here)

const charactersOf = (text: string): Array<string> => Array.from(text.normalize().replace(/\s+/g, " "))

/** One character at a time, since a letter's lower case may depend on its neighbours. */
const fold = (characters: ReadonlyArray<string>): Array<string> =>
  characters.map((each) => each.toLowerCase())

/** Many texts as one, which loads far sooner. */
interface Joined {
  readonly text: string
  readonly starts: Uint32Array
}

const joined = (texts: ReadonlyArray<string>): Joined => {
  let end = 0
  return {
    text: texts.join(""),
    starts: Uint32Array.from([0, ...texts.map(({ length }) => (end += length))]),
  }
}

/** Triggers are numbered in the order of the skills and of their files. */
export interface TriggerIndex {
  readonly written: Joined
  readonly owners: Uint32Array
  /** Folded and sorted, with the number of each. */
  readonly sorted: Joined
  readonly numbers: Uint32Array
  readonly roles: Postings
}

export const indexTriggers = (
  skills: ReadonlyArray<Pick<SkillDefinition, "triggers" | "agentRoles">>,
): TriggerIndex => {
  const all = skills.flatMap(({ triggers }, owner) => triggers.map((text) => ({ owner, text })))
  const sorted = all
    .map(({ text }, number) => ({ number, key: fold(charactersOf(text)).join("") }))
    .sort((a, b) => (a.key < b.key ? -1 : Number(a.key > b.key)))
  return {
    written: joined(all.map(({ text }) => text)),
    owners: Uint32Array.from(all, ({ owner }) => owner),
    sorted: joined(sorted.map(({ key }) => key)),
    numbers: Uint32Array.from(sorted, ({ number }) => number),
    roles: postingsOf(
      skills.map(({ agentRoles }) => new Map(agentRoles.map((role) => [role.toLowerCase(), 1]))),
    ),
  }
}

/** Among sorted texts that agree up to `depth`: the first whose code unit there is at least `unit`. */
const firstFrom = (
  { text, starts }: Joined,
  low: number,
  high: number,
  depth: number,
  unit: number,
): number => {
  while (low < high) {
    const middle = (low + high) >>> 1
    const at = (starts[middle] ?? 0) + depth
    if (at < (starts[middle + 1] ?? 0) && text.charCodeAt(at) >= unit) high = middle
    else low = middle + 1
  }
  return low
}

/** The numbers of the triggers in `task`, in order. */
const numbersIn = ({ sorted, numbers }: TriggerIndex, task: string): Uint32Array => {
  const characters = charactersOf(task)
  const keys = fold(characters)
  const folded = keys.join("")
  const ranges = new Map<number, number>()
  let offset = 0
  for (const [i, here] of characters.entries()) {
    let [low, high] = [0, mayStart(characters[i - 1], here, characters[i + 1]) ? numbers.length : 0]
    for (let depth = 0; low < high && offset + depth < folded.length; depth++) {
      const unit = folded.charCodeAt(offset + depth)
      low = firstFrom(sorted, low, high, depth, unit)
      high = firstFrom(sorted, low, high, depth, unit + 1)
      const longer = firstFrom(sorted, low, high, depth + 1, 0)
      if (longer > low) ranges.set(low, longer)
    }
    offset += keys[i]?.length ?? 0
  }
  const found: Array<number> = []
  for (const [low, high] of ranges) for (let i = low; i < high; i++) found.push(numbers[i] ?? 0)
  return new Uint32Array(found).sort()
}

interface Triggered {
  readonly owner: number
  count: number
  triggers: string
}

/** The triggers in `task`, joined, for each skill that has any: in the order of the skills. */
export const triggersIn = (index: TriggerIndex, task: string): Array<Triggered> => {
  const { text: written, starts } = index.written
  const found: Array<Triggered> = []
  for (const number of numbersIn(index, task)) {
    const owner = index.owners[number] ?? 0
    const text = written.slice(starts[number], starts[number + 1])
    const last = found.at(-1)
    if (last?.owner !== owner) found.push({ owner, count: 1, triggers: text })
    else [last.count, last.triggers] = [last.count + 1, `${last.triggers}, ${text}`]
  }
  return found
}

export const holdersOf = ({ roles }: TriggerIndex, role = ""): Uint32Array =>
  postingOf(roles, role.toLowerCase()).holders

/** 0.5 a trigger, at most 0.7, and 0.3 for the role. Best first; ties keep the order of the skills. */
export const matchesIn = (
  index: TriggerIndex,
  task: string,
  role: string | undefined,
  skillAt: (position: number) => SkillDefinition | undefined,
): Array<SkillMatch> => {
  const holders = holdersOf(index, role)
  const affinity = `role affinity: ${role}`
  const tier = (): Array<SkillMatch> => []
  const [severalInRole, oneInRole, several, one, roleOnly] = [tier(), tier(), tier(), tier(), tier()]
  const add = (matches: Array<SkillMatch>, owner: number, score: number, reason: string): void => {
    const skill = skillAt(owner)
    if (skill) matches.push({ skill, score, reason })
  }
  let next = 0
  const passHoldersBefore = (owner: number): void => {
    for (let holder = holders[next]; holder !== undefined && holder < owner; holder = holders[++next])
      add(roleOnly, holder, 0.3, affinity)
  }
  for (const { owner, count, triggers } of triggersIn(index, task)) {
    passHoldersBefore(owner)
    if (holders[next] === owner) {
      next++
      add(
        count > 1 ? severalInRole : oneInRole,
        owner,
        count > 1 ? 1 : 0.8,
        `triggers: ${triggers}; ${affinity}`,
      )
    } else {
      add(count > 1 ? several : one, owner, count > 1 ? 0.7 : 0.5, `triggers: ${triggers}`)
    }
  }
  passHoldersBefore(Infinity)
  return severalInRole.concat(oneInRole, several, one, roleOnly)
}
