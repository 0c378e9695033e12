layer: ./src/store.ts#StoreLive
backends:
  local: { url: "${MODEL_URL:-http://localhost:8080/v1}", model: "${MODEL:-}", apiKey: "${MODEL_KEY:-}" }
