"""Turns the host's batches into calls of a function of one message."""

import io
import logging
import os
import sys
import traceback
from collections.abc import Callable
from itertools import accumulate, pairwise
from typing import Any

from weir_guest._context import Call, Context, Level, log, whole_text
from weir_guest._json import Digits
from weir_guest._parts import Reject, declared

_LEVELS = [
    (logging.ERROR, Level.SEVERE),
    (logging.WARNING, Level.WARNING),
    (logging.INFO, Level.INFO),
    (logging.DEBUG, Level.FINE),
]


class _Handler(logging.Handler):
    def __init__(self, write: Callable[[Level, str], None]) -> None:
        super().__init__()
        self._write = write

    def emit(self, record: logging.LogRecord) -> None:
        level = next((own for least, own in _LEVELS if record.levelno >= least), Level.FINEST)
        self._write(level, self.format(record))


class _Lines(io.TextIOBase):
    def __init__(self, write: Callable[[Level, str], None], level: Level) -> None:
        self._write = write
        self._level = level
        self._unfinished = ""

    def write(self, text: str) -> int:
        *lines, self._unfinished = (self._unfinished + text).split("\n")
        for line in filter(str.strip, lines):
            self._write(self._level, line)
        return len(text)


def _describe(error: BaseException) -> str:
    """With the author's own frames, innermost first."""
    frames = reversed(list(traceback.walk_tb(error.__traceback__)))
    own = ((frame.f_code, line) for frame, line in frames if not frame.f_globals["__name__"].startswith("weir_guest"))
    places = (f"at {code.co_name} ({os.path.basename(code.co_filename)}:{line})" for code, line in own)
    return whole_text("\n".join([f"{type(error).__name__}: {error}", *places]))


def _texts(batch: Any) -> list[bytes]:
    text = batch.text
    return [text[start:end] for start, end in pairwise([0, *batch.ends])]


class Runner:
    def __init__(self, host: Any, kind: str) -> None:
        self._host = host
        self._kind = kind
        self._settings: Any = None
        self._settings_digits = Digits()
        self._current: int | None = None

    def start(self, settings: str) -> str | None:
        """Says what is wrong, if anything."""
        if len(declared[self._kind]) != 1:
            return f"main.py must have one function with `@{self._kind}`, and has {len(declared[self._kind])}"
        sys.set_int_max_str_digits(0)
        self._settings = self._settings_digits.parse(settings)
        sys.stdout, sys.stderr = _Lines(self._log, Level.INFO), _Lines(self._log, Level.WARNING)
        # The host's config decides which levels are on.
        logging.basicConfig(level=logging.NOTSET, format="%(message)s", handlers=[_Handler(self._log)], force=True)
        return None

    def handle(self, messages: Any, states: Any = None) -> Any:
        host, function = self._host, declared[self._kind][0]
        call, before = Call(host, self._settings), None if states is None else _texts(states)
        for index, text in enumerate(_texts(messages)):
            self._current, digits = index, Digits(self._settings_digits)
            cx = Context(call, index, digits)
            try:
                if before is None:
                    _refuse_lazy(function(digits.parse(text), cx))
                else:
                    _reduce(function, digits.parse(text), digits.parse(before[index]), cx)
            except Exception as error:
                host.outputs.fail(index, _describe(error))
        self._current = None
        sys.stdout.write("\n")
        sys.stderr.write("\n")
        values = host.types.Batch(b"".join(call.values), list(accumulate(map(len, call.values))))
        return host.types.Results(values, call.inputs)

    def _log(self, level: Level, text: str) -> None:
        log(self._host, self._current, level, text, {})


def _refuse_lazy(result: object) -> None:
    """A generator or a coroutine would never run, and every message would seem filtered."""
    if result is not None:
        raise TypeError("a stream's function returns nothing; give each output to `cx.emit`")


def _reduce(function: Callable[..., Any], command: Any, state: Any, cx: Context) -> None:
    try:
        after = function(command, state, cx)
    except Reject as rejection:
        after = {"_error": True, "errors": rejection.errors}
    if after is not None:
        cx.emit(after)
