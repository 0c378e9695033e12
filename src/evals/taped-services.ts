/** All that a trial asks of the outside, through its tape: the model, MCP servers, and the search for skills, which may need a model. */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import { memoize } from "effect/Function"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import { McpError } from "../core/errors.ts"
import type { Named } from "../core/plain.ts"
import type { Catalog } from "../discovery/catalog.ts"
import { Executors, outcomeOf, type RunServices } from "../execution/call.ts"
import {
  Illustrated,
  McpClients,
  type McpClientsShape,
  type McpOffer,
  type McpTool,
} from "../execution/services.ts"
import { Model } from "../model/model.ts"
import { digest } from "../platform/digest.ts"
import type { JsonSchema } from "../schema/json-schema.ts"
import { Skills } from "../skills/service.ts"
import { portable, restored } from "./portable.ts"
import { share, type Tape } from "./tape.ts"
import { tapedModel, type Watcher } from "./taped-model.ts"

const decodeOffer = Schema.decodeUnknownSync(
  Schema.Struct({
    instructions: Schema.optionalKey(Schema.String),
    tools: Schema.Array(
      Schema.Struct({ name: Schema.String, description: Schema.String, parameters: Schema.Unknown }),
    ),
  }),
)
const decodeResult = Schema.decodeUnknownSync(
  Schema.Struct({ text: Schema.String, images: Schema.Array(Schema.String) }),
)

const tapedCall = (
  server: string,
  name: string,
  args: Named,
  tool: McpTool | undefined,
  tape: Tape,
): ReturnType<McpTool["call"]> => {
  const sent = { call: `${server}/${name}`, arguments: args }
  const live = Effect.match(
    Effect.suspend(() => tool?.call(args) ?? Effect.die("A replay has no server")),
    {
      onSuccess: (got) => ({ got }),
      onFailure: ({ message }) => ({ error: message }),
    },
  )
  return Effect.flatMap(
    tape.answer({ key: digest(portable(sent, tape.deck)), sent }, live),
    (exchange): ReturnType<McpTool["call"]> => {
      const [got, error] = [exchange.got, exchange.error].map((each) => restored(each, tape.deck))
      if (Predicate.isString(error)) return Effect.fail(new McpError({ server, message: error }))
      if (Predicate.isString(got)) return Effect.succeed(got)
      const { text, images } = decodeResult(got)
      return Effect.succeed(new Illustrated(text, images))
    },
  )
}

/** A replay starts no server. */
const tapedServers = (inner: McpClientsShape, tape: Tape): McpClientsShape => ({
  toolsOf: Effect.fnUntraced(function* (server) {
    const { deck } = tape
    let real: McpOffer | undefined
    const live = Effect.map(
      Effect.suspend(() => inner.toolsOf(server)),
      (offer) => {
        real = offer
        const tools = offer.tools.map(({ name, description, parameters }) => ({
          name,
          description,
          parameters,
        }))
        return { shared: share(server.name, { instructions: offer.instructions, tools }, deck) }
      },
    )
    const { transport } = server
    const started = digest(portable("command" in transport ? transport.args : [], deck)).slice(0, 10)
    const { shared = "" } = yield* tape.answer({ key: `tools of ${server.name} ${started}` }, live)
    const { instructions, tools } = decodeOffer(restored(deck.shared.get(shared), deck))
    return {
      instructions,
      // A replay could not tell at which turn they changed.
      hasChanged: () => false,
      tools: tools.map(({ name, description, parameters }) => ({
        name,
        description,
        parameters: parameters as JsonSchema,
        call: (args) =>
          tapedCall(
            server.name,
            name,
            args,
            real?.tools.find((tool) => tool.name === name),
            tape,
          ),
      })),
    }
  }),
})

const skillsDigest = memoize((catalog: Catalog) =>
  digest(
    catalog
      .features("skill")
      .map(({ textDigest }) => textDigest)
      .join(),
  ),
)

/** A ranking rests on this machine's evidence too, so a replay takes the recorded one while no skill has changed. */
const tapedSearch = <A, E, R>(
  sent: Named,
  search: Effect.Effect<A, E, R>,
  tape: Tape,
  catalog: Catalog,
): Effect.Effect<A, E, R> =>
  Effect.map(
    tape.answer(
      { key: digest(skillsDigest(catalog) + portable(sent, tape.deck)), sent },
      Effect.map(search, (got) => ({ got })),
    ),
    // It is what `search` gave, as JSON.
    ({ got }) => restored(got, tape.deck) as A,
  )

export const withTape = (
  services: Context.Context<RunServices>,
  tape: Tape,
  catalog: Catalog,
  watch: Watcher,
): Context.Context<RunServices> => {
  const [skills, execute] = [Context.get(services, Skills), Context.get(services, Executors)]
  return services.pipe(
    Context.add(Model, tapedModel(Context.get(services, Model), tape, watch)),
    Context.add(McpClients, tapedServers(Context.get(services, McpClients), tape)),
    Context.add(Skills, {
      ...skills,
      offer: (task, role) => {
        const brief = Effect.map(skills.offer(task, role), (matches) =>
          matches.map((match) => ({ ...match, skill: { ...match.skill, content: "" } })),
        )
        return tapedSearch({ offer: task, role }, brief, tape, catalog)
      },
    }),
    Context.add(Executors, (feature, args, call) => {
      const run = execute(feature, args, call)
      if (!feature.builtin || feature.name !== "find-skill") return run
      return Effect.map(
        tapedSearch(
          args.named,
          Effect.map(run, ({ value }) => value),
          tape,
          catalog,
        ),
        outcomeOf,
      )
    }),
  )
}
