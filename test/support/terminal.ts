/** The command line on a real pseudo-terminal, and what its screen then shows. */
import xterm from "@xterm/headless"
import { join } from "node:path"
import { bin, type Project } from "./project.ts"

export const onTerminal = (p: Project, ...args: Array<string>) => {
  const sized = ["sh", "-c", 'stty cols 100 rows 40; exec "$@"', "sh", process.execPath, bin, ...args]
  const { child, ended } = p.spawn("python3", [join(import.meta.dirname, "terminal.py"), ...sized])
  const terminal = new xterm.Terminal({ cols: 100, rows: 40, allowProposedApi: true })
  child.stdout!.on("data", (text) => terminal.write(text))
  const lineAt = (_: unknown, i: number) => terminal.buffer.active.getLine(i)?.translateToString(true)
  return {
    ended,
    type: (keys: string) => child.stdin!.write(keys),
    screen: () => Array.from({ length: 40 }, lineAt).join("\n").trimEnd(),
  }
}
