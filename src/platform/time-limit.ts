/** Stopping synchronous work that takes too long. */
import { createContext, Script } from "node:vm"
import { errorCode } from "./files.ts"
import { onFirstUse } from "./libraries.ts"

const sandbox = onFirstUse(() => ({ context: createContext(), call: new Script("work()") }))

/** A regular expression can be stopped only as a script is. Time spent waiting for a processor does not count. */
export const withinMillis = <A>(millis: number, work: () => A, timeout: number = millis): A => {
  const { context, call } = sandbox()
  const before = process.cpuUsage()
  try {
    return call.runInContext(Object.assign(context, { work }), { timeout })
  } catch (cause) {
    if (errorCode(cause) !== "ERR_SCRIPT_EXECUTION_TIMEOUT") throw cause
    if (process.cpuUsage(before).user < millis * 500) return withinMillis(millis, work, 2 * timeout)
    throw new Error(`it took more than ${millis} ms`)
  } finally {
    context.work = undefined
  }
}
