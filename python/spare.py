"""An interpreter that waits, ready, for one call of the script named in argv.

It does the script's leading imports of the standard library, and of the packages that follow it in argv. Then it
reads the call from descriptor 3 and runs the script as `python3 file args` would. Whenever that might differ from
a fresh start, it becomes a fresh interpreter instead.
"""

from __future__ import annotations

import _ast
import os
import sys

CONTROL = 3


class OwnModule(BaseException):
    """An import reached the project's own code, which must not run before the call."""


class OnlyInstalled:
    """An import hook that refuses whatever is neither the standard library nor an installed package."""

    def __init__(self, project: str) -> None:
        library = os.path.dirname(os.__file__)
        packages = [path for path in sys.path if path.endswith(("site-packages", "dist-packages", "lib-dynload"))]
        self.homes = tuple(os.path.join(path, "") for path in [library, *packages])
        self.project = os.path.join(project, "")

    def allows(self, name: str, path: list[str] | None = None) -> bool:
        specs = (finder.find_spec(name, path) for finder in sys.meta_path if finder is not self)
        spec = next(filter(None, specs), None)
        if spec is None:
            return True
        places = [spec.origin] if spec.has_location else list(spec.submodule_search_locations or [])
        return all(place.startswith(self.homes) and not place.startswith(self.project) for place in places)

    def find_spec(self, name: str, path: list[str] | None = None, target: object = None) -> None:
        if path is None and not self.allows(name):
            raise OwnModule(name)


def import_ahead(source: bytes, script: str, packages: list[str]) -> None:
    # These act when they are imported.
    early = {*getattr(sys, "stdlib_module_names", ()), *packages} - {"antigravity", "this", "idlelib", "turtle"}
    guard = OnlyInstalled(sys.path[0])
    body = compile(source, script, "exec", _ast.PyCF_ONLY_AST, dont_inherit=True).body
    has_docstring = body and isinstance(body[0], _ast.Expr) and isinstance(body[0].value, _ast.Constant)
    sys.meta_path.insert(0, guard)
    try:
        for statement in body[1:] if has_docstring else body:
            if isinstance(statement, _ast.Import):
                names = [alias.name for alias in statement.names]
            elif isinstance(statement, _ast.ImportFrom) and statement.level == 0:
                names = [statement.module]
            else:
                return
            tops = [name.partition(".")[0] for name in names]
            if not all(top in early and guard.allows(top) for top in tops):
                return
            exec(compile(_ast.Module([statement], []), script, "exec", dont_inherit=True), {})
    finally:
        sys.meta_path.remove(guard)


def prepare(script: str, packages: list[str]) -> object | None:
    """The script's code with its imports done, or None if they failed or printed anything."""
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    os.set_blocking(reader, False)
    stdout = os.dup(1)
    os.dup2(writer, 1)
    try:
        with open(script, "rb") as file:
            source = file.read()
        code = compile(source, script, "exec", dont_inherit=True)
        import_ahead(source, script, packages)
        os.write(writer, b".")
        return code if os.read(reader, 2) == b"." else None
    except BaseException:
        return None
    finally:
        os.dup2(stdout, 1)
        for descriptor in (reader, writer, stdout):
            os.close(descriptor)


def stamps(paths: list[str]) -> list[object]:
    """Changes when the script is edited, a module appears beside it or a package is installed."""
    stats = [os.stat(path) if os.path.exists(path) else None for path in paths]
    return [stat and (stat.st_mtime_ns, stat.st_ctime_ns, stat.st_size, stat.st_ino) for stat in stats]


def read_call() -> tuple[dict[str, str], list[str]]:
    """Environment variables and arguments. The descriptor closes without a call when the spare is not wanted."""
    with open(CONTROL, "rb", buffering=0) as control:
        message = control.readall()
    if not message.endswith(b"\0"):
        os._exit(0)
    count, *fields = map(os.fsdecode, message[:-1].split(b"\0"))
    pairs, arguments = fields[: int(count)], fields[int(count) :]
    return dict(zip(pairs[::2], pairs[1::2])), arguments


def main_module(script: str) -> dict[str, object]:
    module = type(sys)("__main__")
    loader = type(__loader__)("__main__", script)
    vars(module).update(__file__=script, __loader__=loader, __cached__=None, __builtins__=__builtins__)
    if "__annotations__" in globals():
        module.__annotations__ = {}
    sys.modules["__main__"] = module
    return vars(module)


def main() -> None:
    script, *packages = sys.argv[1:]
    sys.argv[:] = [script]
    sys.path[0] = os.path.dirname(os.path.realpath(script))
    os.set_inheritable(CONTROL, False)
    environment = dict(os.environ)
    watched = [script, *sys.path]
    before = stamps(watched)
    namespace = main_module(script)
    code = prepare(script, packages)

    variables, arguments = read_call()
    command = [sys.executable, "-u", script, *arguments]
    if code is None or stamps(watched) != before:
        os.execve(sys.executable, command, {**environment, **variables})
    os.environ.update(variables)
    sys.argv[1:] = arguments
    sys.orig_argv = command
    try:
        exec(code, namespace)
    except Exception as error:
        error.__traceback__ = error.__traceback__.tb_next
        sys.excepthook(type(error), error, error.__traceback__)
        sys.exit(1)


main()
