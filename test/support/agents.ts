/** A project with a model server behind it. */
import { modelServer } from "./model-server.ts"
import { type Files, project } from "./project.ts"

export const withModel = async (
  files: Files,
  script: Parameters<typeof modelServer>[0] = ["done"],
  config = "",
) => {
  const server = await modelServer(script)
  return { p: project({ ...server.config("", config), ...files }), requests: server.requests, server }
}

export const agent = (more = "") => `prompt: "{prompt}"\n${more}`
