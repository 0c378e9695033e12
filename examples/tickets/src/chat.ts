/** The back end of a `useChat` page. The customer confirms a refund there. */
import { Effect } from "effect"
import { HttpRouter, HttpServerRequest, HttpServerResponse } from "effect/http"
import { chatResponse } from "featuresmith/chat"
import { agents } from "../features.gen.ts"
import { Sender } from "./sender.ts"

export const ChatRoute = HttpRouter.add(
  "POST",
  "/chat/:email",
  Effect.fn(function* (request) {
    const { email = "" } = yield* HttpRouter.params
    const response = yield* chatResponse(
      yield* HttpServerRequest.toWeb(request),
      { owner: email },
      ({ prompt, thread }) =>
        Effect.provideService(agents.assistant({ prompt }, { thread, budget: { tokens: 200_000 } }), Sender, {
          email,
        }),
    )
    return HttpServerResponse.fromWeb(response)
  }),
)
