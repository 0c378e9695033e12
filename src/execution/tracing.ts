/** Spans, named after OpenTelemetry's GenAI conventions. Without a tracer they cost nothing. */
import * as Cause from "effect/Cause"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Predicate from "effect/Predicate"
import type * as Tracer from "effect/Tracer"
import { asText, messageOf } from "../core/text.ts"
import type { Call } from "./call.ts"

type Attributes = Record<string, unknown>

export interface SpanSpec<A> {
  readonly name: string
  readonly kind?: Tracer.SpanKind
  readonly attributes: Attributes
  readonly onResult?: (result: A) => Attributes
  /** Prompts, arguments and results, recorded only when asked for. */
  readonly content?: (result: A | undefined) => Attributes
}

const capturesContent = (): boolean =>
  /^(true|span_only|span_and_event)$/i.test(
    process.env.OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT ?? "",
  )

const finish = <A, E>(
  span: Tracer.Span,
  spec: SpanSpec<A>,
  exit: Exit.Exit<A, E>,
  { host }: Call,
): Exit.Exit<unknown, unknown> => {
  const result = Exit.isSuccess(exit) ? exit.value : undefined
  const content = Object.entries((capturesContent() && spec.content?.(result)) || {})
  const attributes = [
    ...Object.entries({ ...spec.attributes, ...(Exit.isSuccess(exit) && spec.onResult?.(exit.value)) }),
    ...content.map(
      ([key, value]) => [key, value === undefined ? value : host.redact(asText(value))] as const,
    ),
  ]
  for (const [key, value] of attributes) if (value !== undefined) span.attribute(key, value)
  if (Exit.isSuccess(exit)) return Exit.void
  if (Cause.hasInterruptsOnly(exit.cause)) return exit
  // An error's message can quote a prompt or a program's output.
  const error = Cause.squash(exit.cause)
  const type = Predicate.hasProperty(error, "_tag") ? String(error._tag) : "Error"
  span.attribute("error.type", type)
  return Exit.fail(
    Object.assign(new Error(capturesContent() ? host.redact(messageOf(error)) : type), {
      name: type,
      stack: type,
    }),
  )
}

export const traced = <A, E, R>(
  call: Call,
  describe: () => SpanSpec<A>,
  effect: Effect.Effect<A, E, R>,
): Effect.Effect<A, E, R> => {
  if (!call.traced) return effect
  const spec = describe()
  return Effect.acquireUseRelease(
    Effect.makeSpan(spec.name, { kind: spec.kind }),
    (span) => Effect.withParentSpan(effect, span, { captureStackTrace: false }),
    (span, exit) =>
      Effect.map(Clock.currentTimeNanos, (now) => span.end(now, finish(span, spec, exit, call))),
  )
}
