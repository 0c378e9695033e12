/** Exports spans over OTLP when the standard `OTEL_*` variables name an endpoint. */
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { DefaultTracer } from "../../execution/start.ts"

const exporter = async (): Promise<Layer.Layer<never>> => {
  const [Otlp, Serialization, Http, ConfigProvider] = await Promise.all([
    import("effect/observability/OtlpTracer"),
    import("effect/observability/OtlpSerialization"),
    import("effect/http/FetchHttpClient"),
    import("effect/ConfigProvider"),
  ])
  const { env } = process
  const protocol = env.OTEL_EXPORTER_OTLP_TRACES_PROTOCOL ?? env.OTEL_EXPORTER_OTLP_PROTOCOL
  const named = env.OTEL_RESOURCE_ATTRIBUTES?.includes("service.name=")
  const defaults = { OTEL_TRACES_EXPORTER: "otlp", ...(!named && { OTEL_SERVICE_NAME: "featuresmith" }) }
  const exporting = Otlp.layerFromConfig().pipe(
    Layer.provide([
      protocol === "http/protobuf" ? Serialization.layerProtobuf : Serialization.layerJson,
      Http.layer,
    ]),
    Layer.provide(ConfigProvider.layer(ConfigProvider.fromEnv({ env: { ...defaults, ...env } }))),
  )
  return Layer.provide(Layer.effect(DefaultTracer, Effect.tracer), exporting)
}

export const isExporting = (): boolean =>
  Boolean(process.env.OTEL_EXPORTER_OTLP_ENDPOINT || process.env.OTEL_EXPORTER_OTLP_TRACES_ENDPOINT)

export const telemetry: Layer.Layer<never> = Layer.suspend(() =>
  isExporting() ? Layer.unwrap(Effect.promise(exporter)) : Layer.empty,
)
