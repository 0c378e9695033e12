# yaml-language-server: $schema=../../node_modules/featuresmith/dist/schemas/action.json
tool:
  description: Tell which version of Node is installed
args: [node, --version]
