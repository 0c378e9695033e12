features: [examples/start/features]
bindings: examples/start/features.gen.ts
