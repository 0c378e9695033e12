/** The config's `layer`: the application's services, for the callers that have no context of their own. */
import * as Cause from "effect/Cause"
import * as Console from "effect/Console"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Scope from "effect/Scope"
import { error } from "../../core/finding.ts"
import { messageOf } from "../../core/text.ts"
import { ConfigError } from "../../discovery/config.ts"
import { newestCatalog, Project } from "../../discovery/project.ts"
import { Runs } from "../../durable/runs.ts"
import { importNamed } from "../../execution/action/loader.ts"
import { Skills } from "../../skills/service.ts"
import { Features, type ProjectServices } from "./features.ts"

// An application's layer may well hold a `Features.layer()`, which must not replace the project that is open.
const withoutProject = Context.omit(Project, Features, Runs, Skills)

export const buildApplication: Effect.Effect<
  Context.Context<never>,
  ConfigError,
  ProjectServices | Scope.Scope
> = Effect.flatMap(newestCatalog, ({ config, sources }) => {
  const { layer: named, file, secrets } = config
  if (named === undefined) return Effect.succeed(Context.empty())
  const build = Effect.gen(function* () {
    const layer = yield* Effect.promise(() => importNamed(named, file, sources))
    if (!Layer.isLayer(layer)) return yield* Effect.fail("it is not a Layer")
    // A service that it lacks is found as it is built.
    return withoutProject(yield* Layer.build(layer as Layer.Layer<never, unknown, ProjectServices>))
  })
  return Effect.catchCause(build, (cause) => {
    const message = secrets.redact(
      `${named.module}#${named.name} cannot be built: ${messageOf(Cause.squash(cause))}`,
    )
    return new ConfigError({
      message,
      diagnostics: config.locate([error("invalid-value", ["layer"], message)]),
    })
  })
})

/** The command line's own console gathers its help, so an action gets the real one. */
export const withApplication = <A, E, R>(
  effect: Effect.Effect<A, E, R>,
): Effect.Effect<A, E | ConfigError, R | ProjectServices> =>
  Effect.scopedWith((scope) =>
    Effect.flatMap(Scope.provide(buildApplication, scope), (services) =>
      Effect.provideContext(effect, services),
    ),
  ).pipe(Effect.provideService(Console.Console, console))
