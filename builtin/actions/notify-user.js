/*
# tool
description: Show the user a desktop notification
arguments:
  title: { description: A few words, required: true }
  message: { description: The notification's text, required: true }
output: { type: string }
*/
import { execute } from "featuresmith/promise"

// The text is always an argument, never part of a script.
const appleScript = [
  "on run argv",
  "display notification (item 2 of argv) with title (item 1 of argv)",
  "end run",
]

export async function action({ title, message }) {
  if (process.platform === "win32")
    await execute("msg", [process.env.USERNAME, `featuresmith: ${title}: ${message}`])
  else if (process.platform === "darwin")
    await execute("osascript", [...appleScript.flatMap((line) => ["-e", line]), "--", title, message])
  else await execute("notify-send", ["--", title, message])
  return "Done"
}
