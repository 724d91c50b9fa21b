"""Explains an error about a module or a function that CPython has elsewhere, and a guest lacks.

They are really absent, so that a library which looks for one goes on to its fallback.
"""

from collections.abc import Iterator
from types import ModuleType

from weir_guest import _refusals
from weir_guest._packing import LEFT_OUT_MODULES

_ABSENT = {
    "a guest has no bz2, lzma or zstd; use `gzip` or `zlib`": "_bz2 _lzma _zstd",
    "a guest's `hashlib` has no OpenSSL; use `hmac`, or a hash such as `sha256` or `blake2b`": (
        "_hashlib hashlib.pbkdf2_hmac hashlib.scrypt"
    ),
    "a guest cannot map or lock files; read the file with `open`": "mmap fcntl",
    "a guest has no system log; use `logging` or `cx.log`": "syslog",
    "a guest has no screen and installs nothing; do that outside the part": " ".join(LEFT_OUT_MODULES),
    "a guest cannot load native code; use a package that is pure Python": "_ctypes _uuid",
    _refusals.NO_SYSTEM: "pwd grp resource os.getuid os.geteuid os.getgid os.getlogin os.getppid os.getloadavg",
    _refusals.NO_NETWORK: "_ssl http.client.HTTPSConnection smtplib.SMTP_SSL",
    _refusals.NO_PROCESSES: (
        "_multiprocessing _posixshmem _posixsubprocess os.system os.popen os.fork os.kill os.execv os.execve "
        "os.posix_spawn os.spawnv os.wait os.waitpid os.pipe"
    ),
    _refusals.NO_THREADS: "_interpreters _interpqueues _interpchannels time.thread_time",
    _refusals.NO_SIGNALS: "signal.alarm signal.setitimer signal.pause signal.SIGALRM signal.ITIMER_REAL",
    _refusals.NO_TERMINAL: "_curses _curses_panel _tkinter readline termios",
    _refusals.NO_WRITING: "_dbm _gdbm os.chown os.mkfifo os.umask",
    _refusals.NO_DESCRIPTORS: "os.dup2",
    _refusals.NO_LOCAL_ZONE: "time.tzset",
}
_REASONS = {name: reason for reason, names in _ABSENT.items() for name in names.split()}

_ALTERNATIVES = {
    "pydantic-core": "`pydantic<2`, marshmallow or fastjsonschema",
    "rpds-py": "`jsonschema<4.18` or fastjsonschema",
    "orjson": "`json`",
    "ujson": "`json`",
    "numpy": "`math`, `statistics` or `array`",
    "lxml": "`xml.etree.ElementTree`",
    "regex": "`re`",
    "cryptography": "`hashlib` and `hmac`",
}

native_modules: dict[str, str] = {}
"""The package of each native module that the build has left out, by the module's name."""


def explain(error: BaseException) -> str | None:
    """Returns a sentence if an absence caused the error."""
    if (sentence := explain_native_code(error)) is not None:
        return sentence
    name = next(_missing_names(error), None)
    return f"`{name}`: {_REASONS[name]}" if name in _REASONS else None


def explain_native_code(error: BaseException) -> str | None:
    """Returns a sentence if a package's native code is what is missing."""
    for name in _missing_names(error):
        if package := native_modules.get(name):
            alternative = _ALTERNATIVES.get(package.lower().replace("_", "-"), "a package that is pure Python")
            return f"the package {package} needs native code, which a guest cannot load; use {alternative}"
    return None


def _missing_names(error: BaseException | None) -> Iterator[str]:
    """Looks at the errors behind a failed import too, since packages often put it in their own words."""
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        if isinstance(error, AttributeError) and isinstance(error.obj, ModuleType):
            yield f"{error.obj.__name__}.{error.name}"
        elif isinstance(error, ImportError) and error.name is not None:
            member = getattr(error, "name_from", None)
            yield error.name if member is None else f"{error.name}.{member}"
        error = error.__cause__ or (error.__context__ if isinstance(error, ImportError) else None)
