import * as NodeHttpServer from "@effect/platform-node/NodeHttpServer"
import * as NodeRuntime from "@effect/platform-node/NodeRuntime"
import { Config, Effect, Layer, Schema } from "effect"
import { HttpRouter } from "effect/http"
import { HttpApi, HttpApiBuilder, HttpApiEndpoint, HttpApiError, HttpApiGroup } from "effect/http-api"
import { Features, type LayerOptions } from "featuresmith"
import { createServer } from "node:http"
import { actions, workflows } from "../features.gen.ts"
import { ChatRoute } from "./chat.ts"
import { NewTicket, Ticket } from "./schemas.ts"
import { Sender } from "./sender.ts"
import { StoreLive } from "./store.ts"

const Api = HttpApi.make("support").add(
  HttpApiGroup.make("tickets").add(
    HttpApiEndpoint.get("list", "/tickets", { success: Schema.Array(Ticket) }),
    HttpApiEndpoint.put("answer", "/tickets/:id", {
      params: { id: Schema.String },
      payload: NewTicket,
      success: Ticket,
      error: [HttpApiError.Conflict, HttpApiError.ServiceUnavailable],
    }),
  ),
)

/** The run is recorded under the ticket's id, so a request that is sent again repeats nothing. */
const answer = (id: string, { email, text }: typeof NewTicket.Type) =>
  workflows["answer-ticket"]({ id, email, text }).pipe(
    Features.durable(id),
    Effect.provideService(Sender, { email }),
    Effect.tapError((error) => Effect.logWarning(error.message)),
    Effect.mapError(({ _tag }) =>
      _tag === "RunError" ? new HttpApiError.Conflict() : new HttpApiError.ServiceUnavailable(),
    ),
  )

const Handlers = HttpApiBuilder.group(Api, "tickets", (handlers) =>
  handlers.handleAll({
    list: () => Effect.orDie(actions["list-tickets"]()),
    answer: ({ params, payload }) => answer(params.id, payload),
  }),
)

export const serve = (options: LayerOptions): void =>
  HttpRouter.serve(Layer.merge(Layer.provide(HttpApiBuilder.layer(Api), Handlers), ChatRoute)).pipe(
    Layer.provide([StoreLive, Features.layer(options)]),
    Layer.provide(
      NodeHttpServer.layerConfig(createServer, {
        host: Config.withDefault(Config.String("HOST"), "127.0.0.1"),
        port: Config.withDefault(Config.Int("PORT"), 3000),
      }),
    ),
    Layer.launch,
    NodeRuntime.runMain,
  )
