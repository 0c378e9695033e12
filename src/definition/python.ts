/** Python features, read and never run. */
import { type Finding, warning } from "../core/finding.ts"
import type { Limits } from "../core/limits.ts"
import { readHeader } from "./header.ts"
import type { Parsed } from "./parsed.ts"

/** Modules of the standard library that a file beside the script would be imported in place of. */
const standardModules = new Set(
  `argparse array ast asyncio base64 bdb binascii bisect bz2 cProfile calendar cmath cmd code codeop
  collections colorsys compileall concurrent configparser contextlib contextvars copy copyreg csv ctypes
  curses dataclasses datetime dbm decimal difflib dis doctest email enum fcntl filecmp fileinput fnmatch
  fractions ftplib functools getopt getpass gettext glob graphlib grp gzip hashlib heapq hmac html http
  imaplib importlib inspect ipaddress json keyword linecache locale logging lzma mailbox math mimetypes
  mmap modulefinder multiprocessing netrc numbers opcode operator optparse pathlib pdb pickle pickletools
  pkgutil platform plistlib poplib pprint profile pstats pty py_compile pyclbr pydoc pyexpat queue quopri
  random re readline reprlib resource rlcompleter sched secrets select selectors shelve shlex shutil
  signal smtplib socket socketserver sqlite3 ssl statistics string stringprep struct subprocess symtable
  sysconfig syslog tabnanny tarfile tempfile termios textwrap threading timeit token tokenize tomllib
  trace traceback tracemalloc tty types typing unicodedata unittest urllib uuid warnings wave weakref
  webbrowser wsgiref xml xmlrpc zipapp zipfile zlib zoneinfo`.split(/\s+/),
)

export const pythonImport: RegExp = /^[ \t]*(?:from[ \t]+([\w.]+)[ \t]+)?import[ \t]+(\([^)]*\)|.*)/gm

const importedBy = (text: string): Array<string> =>
  [...text.matchAll(pythonImport)]
    .flatMap(([, from, names = ""]) => (from && from !== "." ? from : names.split(",")))
    .flatMap((module) => /\w+/.exec(module)?.[0] ?? [])
    .filter((name) => !standardModules.has(name) && name !== "sys" && name !== "os")

export const readPython = (name: string, text: string, limits: Limits): Parsed => {
  const findings: Array<Finding> = []
  const declaration = readHeader(text, "python", limits, findings)
  const entry = /^(async )?def action\(/m.exec(text)
  if (entry && text.match(/\baction\b/g)?.length === 1) {
    const fix = "a Python action is a script: read sys.argv, and print the result"
    findings.push(warning("odd-value", entry.index, "action() is never called", fix))
  }
  const isPlain = findings.length === 0 && declaration.tool === undefined
  if (standardModules.has(name)) {
    const message = `Python imports this file in place of its own module "${name}", in every script of this folder`
    findings.push(warning("shadows-module", 0, message, "rename it"))
  }
  const found = importedBy(text).filter((module) => module !== name)
  const imports = found.length > 0 ? found : undefined
  // Python has no export to look for, so its own convention marks what is private.
  if (isPlain && /^(_[^_]|__init__$)/.test(name)) return { helper: true, imports, findings }
  const importable = (isPlain && !text.includes("__main__")) || undefined
  return { definition: { form: "python", ...declaration }, importable, imports, findings }
}
