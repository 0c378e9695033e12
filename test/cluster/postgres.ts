/** A PostgreSQL server of the tests' own, on loopback. `PG_BIN` names its programs' folder if they are not found. */
import { execFileSync } from "node:child_process"
import { once } from "node:events"
import { chownSync, globSync, mkdtempSync, rmSync } from "node:fs"
import { type AddressInfo, createServer } from "node:net"
import { tmpdir } from "node:os"
import { join } from "node:path"

export const freePort = async () => {
  const server = createServer()
  await once(server.listen(0, "127.0.0.1"), "listening")
  const { port } = server.address() as AddressInfo
  await once(server.close(), "close")
  return port
}

export const startPostgres = async () => {
  const programs = process.env.PG_BIN ?? globSync("/usr/lib/postgresql/*/bin").at(-1) ?? ""
  const home = mkdtempSync(join(tmpdir(), "featuresmith-pg-"))
  // PostgreSQL refuses to run as root.
  const user = process.getuid?.() === 0 ? { uid: 65534, gid: 65534 } : undefined
  if (user) chownSync(home, user.uid, user.gid)
  const run = (program: string, ...args: Array<string>) =>
    execFileSync(join(programs, program), args, {
      ...user,
      cwd: home,
      stdio: ["ignore", "ignore", "inherit"],
    })
  const port = await freePort()
  run("initdb", "-D", "data", "-U", "test", "-A", "trust", "-E", "UTF8", "--locale=C")
  const start = () =>
    run("pg_ctl", "start", "-w", "-D", "data", "-l", "log", "-o", `-h 127.0.0.1 -p ${port} -k ${home}`)
  const crash = () => run("pg_ctl", "stop", "-D", "data", "-m", "immediate")
  start()
  let databases = 0
  return {
    newDatabase: () => {
      run("createdb", "-h", "127.0.0.1", "-p", String(port), "-U", "test", `d${++databases}`)
      return `postgres://test@127.0.0.1:${port}/d${databases}`
    },
    /** The rows, each as a line. */
    sql: (url: string, input: string) =>
      execFileSync(join(programs, "psql"), ["-qAt", "-v", "ON_ERROR_STOP=1", url], {
        input,
        encoding: "utf8",
      })
        .split("\n")
        .filter(Boolean),
    start,
    crash,
    stop: () => {
      crash()
      rmSync(home, { recursive: true })
    },
  }
}
