import { expect, it } from "vitest"
import { js, project, sh } from "../support/project.ts"

it("infers the results of blocks, and leaves what a catch takes out of the errors", async () => {
  const workflows = {
    routed: '[{ switch: "{input.side}", cases: { l: [{ action: count }], r: [{ action: card }] } }]',
    looped:
      '[{ repeat: [{ id: n, action: count }, { id: t, action: card, if: "{n}" }], until: "{n}", max: 2 }]',
    asked: "[{ ask: { prompt: Which?, output: { enum: [a, b] } } }]",
    caught: "[{ action: card, timeout: 1 second, catch: [{ action: count }] }]",
    some: "[{ action: card, timeout: 1 second, only: [ShellError], catch: keep, each: [1] }]",
    own: "[{ action: picky, only: [TooLoud], catch: keep }]",
    all: "[{ action: picky, catch: keep }]",
  }
  const p = project({
    "actions/count.js": js("() => 1", "output: { type: integer }"),
    "actions/card.yml": sh("echo paid"),
    "actions/picky.ts": `
      import { Data, Effect } from "effect"
      export class TooLoud extends Data.TaggedError("TooLoud") {}
      export class TooSoft extends Data.TaggedError("TooSoft") {}
      export const action = (): Effect.Effect<number, TooLoud | TooSoft> => Effect.succeed(1)`,
    ...Object.fromEntries(
      Object.entries(workflows).map(([name, steps]) => [`workflows/${name}.yml`, `steps: ${steps}`]),
    ),
    "types.ts": `
      import type { Effect } from "effect"
      import { expectTypeOf } from "vitest"
      import type { workflows } from "./features.gen.ts"
      type Call<Name extends keyof typeof workflows> = ReturnType<(typeof workflows)[Name]>
      type Result<Name extends keyof typeof workflows> = Effect.Success<Call<Name>>
      type Reasons<Name extends keyof typeof workflows> = Exclude<Extract<Effect.Error<Call<Name>>, { _tag: "StepError" }>["reason"]["_tag"], "InvalidInput" | "LimitExceeded">
      expectTypeOf<Result<"routed">>().toEqualTypeOf<number | string>()
      expectTypeOf<Result<"looped">>().toEqualTypeOf<{ readonly n: number; readonly t?: string | undefined }>()
      expectTypeOf<Reasons<"looped">>().toEqualTypeOf<"JsError" | "InvalidOutput" | "ShellError" | "RoundsExceeded">()
      expectTypeOf<Result<"asked">>().toEqualTypeOf<"a" | "b">()
      expectTypeOf<Result<"caught">>().toEqualTypeOf<number | string>()
      expectTypeOf<Reasons<"caught">>().toEqualTypeOf<"JsError" | "InvalidOutput">()
      expectTypeOf<Extract<Result<"some">[number], { error: unknown }>["error"]["exitCode"]>().toEqualTypeOf<number | null>()
      expectTypeOf<Reasons<"some">>().toEqualTypeOf<"TimedOut">()
      expectTypeOf<Reasons<"own">>().toEqualTypeOf<"JsError" | "TooSoft">()
      expectTypeOf<Reasons<"all">>().toEqualTypeOf<never>()`,
  }).link()
  expect((await p.cli(["codegen"])).status).toBe(0)
  expect(await p.typeErrors()).toBe("")
})
