# yaml-language-server: $schema=../../node_modules/featuresmith/dist/schemas/workflow.json
tool:
  description: Welcome somebody to the project
  arguments:
    name: { description: Who to welcome, required: true }
steps:
  - id: hello
    action: greet
    with: { name: "{input.name}" }
  - id: node
    action: node-version
    with: {}
result: "{hello.greeting} This project runs on Node {node}."
