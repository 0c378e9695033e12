/** Squad's matching by triggers and role, over a trie, so that its cost follows the task and not the skills. */
import type { SkillDefinition, SkillMatch } from "./skill.ts"

interface Node {
  readonly next: Map<string, Node>
  /** Positions in `#triggers`. */
  readonly ends: Array<number>
}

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

export class TriggerIndex {
  readonly #skills: ReadonlyArray<SkillDefinition>
  readonly #root: Node = { next: new Map(), ends: [] }
  /** Every trigger, in the order of the skills and of their files. */
  readonly #triggers: Array<{ readonly owner: number; readonly text: string }> = []
  readonly #holders = new Map<string, Array<number>>()

  constructor(skills: ReadonlyArray<SkillDefinition>) {
    this.#skills = skills
    for (const [owner, { triggers, agentRoles }] of skills.entries()) {
      for (const text of triggers) {
        let node = this.#root
        for (const character of charactersOf(text)) {
          const key = character.toLowerCase()
          const next = node.next.get(key) ?? { next: new Map(), ends: [] }
          node.next.set(key, next)
          node = next
        }
        node.ends.push(this.#triggers.push({ owner, text }) - 1)
      }
      for (const role of new Set(agentRoles.map((name) => name.toLowerCase()))) {
        const holders = this.#holders.get(role) ?? []
        this.#holders.set(role, holders)
        holders.push(owner)
      }
    }
  }

  /** The triggers in `task`, joined, for each skill that has any: in the order of the skills. */
  hits(task: string): Array<{ readonly owner: number; count: number; triggers: string }> {
    const characters = charactersOf(task)
    const keys = characters.map((character) => character.toLowerCase())
    const reached = new Set<Node>()
    for (const [start, here] of characters.entries()) {
      let node = this.#root.next.get(keys[start] ?? "")
      if (node === undefined || !mayStart(characters[start - 1], here, characters[start + 1])) continue
      for (let i = start + 1; node; node = node.next.get(keys[i++] ?? ""))
        if (node.ends.length > 0) reached.add(node)
    }
    const found: ReturnType<TriggerIndex["hits"]> = []
    for (const position of new Uint32Array(
      new Array<number>().concat(...Array.from(reached, ({ ends }) => ends)),
    ).sort()) {
      const trigger = this.#triggers[position]
      const last = found.at(-1)
      if (trigger === undefined) continue
      if (last?.owner !== trigger.owner)
        found.push({ owner: trigger.owner, count: 1, triggers: trigger.text })
      else [last.count, last.triggers] = [last.count + 1, `${last.triggers}, ${trigger.text}`]
    }
    return found
  }

  holdersOf(role = ""): ReadonlyArray<number> {
    return this.#holders.get(role.toLowerCase()) ?? []
  }

  /** 0.5 a trigger, at most 0.7, and 0.3 for the role. Best first; ties keep the order of the skills. */
  match(task: string, role = ""): Array<SkillMatch> {
    const holders = this.holdersOf(role)
    const affinity = `role affinity: ${role}`
    const tier = (): Array<SkillMatch> => []
    const [severalInRole, oneInRole, several, one, roleOnly] = [tier(), tier(), tier(), tier(), tier()]
    const add = (matches: Array<SkillMatch>, owner: number, score: number, reason: string): void => {
      const skill = this.#skills[owner]
      if (skill) matches.push({ skill, score, reason })
    }
    let next = 0
    const passHoldersBefore = (owner: number): void => {
      for (let holder = holders[next]; holder !== undefined && holder < owner; holder = holders[++next])
        add(roleOnly, holder, 0.3, affinity)
    }
    for (const { owner, count, triggers } of this.hits(task)) {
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
}
