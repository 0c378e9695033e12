# yaml-language-server: $schema=../../node_modules/featuresmith/dist/schemas/agent.json
description: Answer a question. Needs the model server of featuresmith.yml.
prompt: "{prompt}"
template:
  system: You are a helpful assistant. Answer briefly.
tools: [node-version]
skills: auto
