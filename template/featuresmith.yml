# yaml-language-server: $schema=node_modules/featuresmith/dist/schemas/config.json
features: [./features]
backends:
  default: local
  # llama.cpp. For Ollama, the port is 11434, and add `model: NAME`.
  local: { url: "http://localhost:8080/v1" }
