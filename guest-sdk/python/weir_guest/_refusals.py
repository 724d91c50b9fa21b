"""Makes what a sandbox cannot do raise an error that says so, where it would do nothing or fail obscurely."""

import io
import locale
import os
import sys
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from types import FrameType
from typing import Any, NoReturn

from weir_guest._layout import PART, is_within
from weir_guest._patching import Patch, replace_on_import

NO_NETWORK = "a guest has no network; bring the data in through a topic, or emit a request for a service to act on"
NO_PROCESSES = "a guest cannot start or control processes; do the work in Python, or in a service that reads a topic"
NO_THREADS = "a guest has no threads; call the function directly, use `cx.timers` to act later, or add partitions"
NO_EVENT_LOOP = "a guest has no event loop for asyncio; use plain functions instead of async ones"
NO_SIGNALS = "a guest gets no signals; the limit `cpuTime` ends a call that takes too long"
NO_TERMINAL = "a guest has no terminal or standard input; read the message or `cx.settings`"
NO_WRITING = "a guest cannot write files; keep data in `cx.state`, or use `io.BytesIO` or `io.StringIO`"
NO_LOCAL_ZONE = "a guest's local time is always UTC; give the `datetime` a `zoneinfo.ZoneInfo`"
NO_DESCRIPTORS = "a guest has no file descriptors and cannot write files; read with `open`, and keep data in `cx.state`"
NO_SYSTEM = "a guest has no process id, user or host name; use `settings`, or `uuid.uuid4()` for a unique value"
_NO_VARIABLES = "a guest has no environment variables; put the value in the part's `settings`, and read `cx.settings`"
_NO_LOCALES = "a guest has only the C locale; use a format such as `f'{n:,.2f}'`, or the package Babel"
_NO_EXIT = "a guest is dropped without notice, and runs nothing at its exit; do the work while handling a message"
_NO_DATABASE_FILES = "a guest cannot open a database file; connect to ':memory:', and `deserialize` the file's bytes"

_REFUSED = {
    NO_NETWORK: {
        "socket": (
            "socket.__init__ socketpair create_connection "
            "getaddrinfo getfqdn gethostbyaddr gethostbyname gethostbyname_ex getnameinfo"
        ),
        # Without `ssl`, these would blame the URL or the installation before they get to a socket.
        "urllib.request": "UnknownHandler.https_open",
        "urllib3.connectionpool": "HTTPConnectionPool.urlopen",
    },
    NO_PROCESSES: {
        "subprocess": "Popen.__init__",
        "multiprocessing.process": "BaseProcess.start",
        "multiprocessing.pool": "Pool.__new__",
        "concurrent.futures.process": "ProcessPoolExecutor.__init__",
        "os": "abort _exit execvp execvpe",
    },
    NO_THREADS: {"_thread": "start_new_thread", "threading": "Thread.start"},
    NO_EVENT_LOOP: {"asyncio.base_events": "BaseEventLoop.__new__"},
    NO_SIGNALS: {"signal": "signal"},
    NO_TERMINAL: {"builtins": "input breakpoint", "getpass": "getpass"},
    NO_WRITING: {
        "os": "chmod link mkdir remove rename replace rmdir symlink truncate unlink utime",
        "tempfile": "_get_default_tempdir",
    },
    NO_DESCRIPTORS: {"os": "open"},
}
"""The functions that are refused, by their modules and by the reason."""

_REFUSED_TO_AUTHOR = {
    _NO_EXIT: {"atexit": "register"},
    NO_SYSTEM: {"os": "getpid", "platform": "node", "socket": "gethostname"},
}
"""These stay available to libraries, as `logging` calls them without relying on them."""

_C_LOCALES = (None, "", "C", "POSIX", "C.UTF-8", "C.utf8")
_INTERMEDIARIES = ("os", "posixpath", "pathlib", "collections.abc", __name__)
"""What these modules do counts as done by their caller."""


class SandboxError(RuntimeError):
    """It is no `OSError`, so that code which retries or ignores a passing fault does not hide it."""


def install() -> None:
    patches: dict[str, dict[str, Patch]] = defaultdict(dict)
    for table, refuse in ((_REFUSED, _refuse), (_REFUSED_TO_AUTHOR, _refuse_to_author)):
        for reason, modules in table.items():
            for module, paths in modules.items():
                for path in paths.split():
                    patches[module][path] = _checked_by(partial(refuse, _sentence(module, path, reason)))

    patches["locale"]["_setlocale"] = _checked_by(_check_locale)
    patches["_sqlite3"]["connect"] = _checked_by(_check_database)
    patches["threading"]["Condition.wait"] = _checked_by(_check_wait)
    # `platform` runs programs to find these out, and takes an empty text for "unknown".
    patches["platform"] |= dict.fromkeys(("_Processor.get", "_syscmd_file"), lambda original: lambda *arguments: "")
    replace_on_import(patches)

    sys.stdin = _NoInput()
    os.environ.clear()
    os.environ.__class__ = _Variables


def _sentence(module: str, path: str, reason: str) -> str:
    name = f"{module}.{path}".removeprefix("builtins.").partition(".__")[0]
    return f"`{name}`: {reason}"


def _checked_by(check: Callable[..., None]) -> Patch:
    """Has `check` see the arguments before each call of the original."""

    def patch(original: Callable[..., Any]) -> Callable[..., Any]:
        def checked(*arguments: object, **options: object) -> Any:
            check(*arguments, **options)
            return original(*arguments, **options)

        return checked

    return patch


def _refuse(sentence: str, /, *arguments: object, **options: object) -> NoReturn:
    raise SandboxError(sentence)


def _refuse_to_author(sentence: str, /, *arguments: object, **options: object) -> None:
    if _is_called_by_author():
        raise SandboxError(sentence)


def _check_wait(condition: object, timeout: float | None = None) -> None:
    if timeout is None:
        raise SandboxError(f"this wait would never end: {NO_THREADS}")


def _check_locale(category: int, name: str | None = None) -> None:
    # The C library accepts any name, and goes on formatting as before. A list is what a query of `LC_ALL` returns.
    names = name.split(";") if name and category == locale.LC_ALL else [name]
    if not all(each in _C_LOCALES for each in names):
        raise SandboxError(f"`locale.setlocale` to {name!r}: {_NO_LOCALES}")


def _check_database(database: Any, *arguments: object, **options: object) -> None:
    name = os.fsdecode(database)
    if ":memory:" not in name and "mode=memory" not in name:
        raise SandboxError(f"`sqlite3.connect({name!r})`: {_NO_DATABASE_FILES}")


def _is_called_by_author() -> bool:
    frame: FrameType | None = sys._getframe()
    while frame is not None and frame.f_globals.get("__name__") in _INTERMEDIARIES:
        frame = frame.f_back
    return frame is not None and is_within(PART, frame.f_code.co_filename)


class _Variables(os._Environ):  # type: ignore[type-arg]
    """`os.environ`, where the author would otherwise get a default whatever the host's variables say.

    Libraries look for optional variables all the time, and just find none.
    """

    def __getitem__(self, name: str) -> Any:
        try:
            return super().__getitem__(name)
        except KeyError:
            if _is_called_by_author():
                raise SandboxError(f"`os.environ[{name!r}]`: {_NO_VARIABLES}") from None
            raise

    def __setitem__(self, name: str, value: str) -> None:
        if name == "TZ" and value != "UTC":
            raise SandboxError(f"`os.environ['TZ']`: {NO_LOCAL_ZONE}")
        super().__setitem__(name, value)


class _NoInput(io.TextIOBase):
    def read(self, size: int | None = -1, /) -> NoReturn:
        raise SandboxError(f"`sys.stdin`: {NO_TERMINAL}")

    readline = read
    buffer = property(read)
