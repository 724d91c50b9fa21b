"""Writes to the application's log, for `cx.log`, `print` and the `logging` module."""

import io
import logging
import sys
from collections.abc import Callable, Mapping
from enum import IntEnum
from typing import Any

from weir_guest._convert import INT64_LIMIT, to_valid_text


class Level(IntEnum):
    """How much a log record matters, least first."""

    FINEST = 0
    FINER = 1
    FINE = 2
    CONFIG = 3
    INFO = 4
    WARNING = 5
    SEVERE = 6


WriteLog = Callable[[Level, str], None]
"""A function that logs a text about the message that is being handled."""


def log(host: Any, input_index: int | None, level: Level, text: object, attributes: Mapping[str, object]) -> None:
    """`input_index` is that of the message that the record is about, if there is one."""
    host_level = host.telemetry.Level(level.value)
    if not host.telemetry.is_logged(host_level):
        return
    host_attributes = [host.types.Attribute(name, _attribute_value(host, value)) for name, value in attributes.items()]
    host.telemetry.log(input_index, host_level, to_valid_text(text), host_attributes)


def _attribute_value(host: Any, value: object) -> Any:
    # A `bool` is an `int` too, so it comes first.
    if isinstance(value, bool):
        return host.types.AttributeValue_Boolean(value)
    if isinstance(value, int) and abs(value) < INT64_LIMIT:
        return host.types.AttributeValue_Integer(value)
    if isinstance(value, float):
        return host.types.AttributeValue_Real(value)
    return host.types.AttributeValue_Text(to_valid_text(value))


def redirect_output(write_log: WriteLog) -> None:
    """Sends standard output, standard error and the records of `logging` to the application's log."""
    redirect_streams(write_log)
    # All levels are let through, since the host's config decides which are on.
    logging.basicConfig(level=logging.NOTSET, format="%(message)s", handlers=[_LogHandler(write_log)], force=True)


def redirect_streams(write_log: WriteLog) -> None:
    """The streams stay the same objects, since a module's top level may have kept them."""
    _STDOUT.write_log = _STDERR.write_log = write_log
    sys.stdout, sys.stderr = _STDOUT, _STDERR


def finish_lines() -> None:
    """Logs what has been printed with no line break after it."""
    _STDOUT.write("\n")
    _STDERR.write("\n")


class _LogHandler(logging.Handler):
    """Passes on the records of the `logging` module."""

    def __init__(self, write_log: WriteLog) -> None:
        super().__init__()
        self._write_log = write_log

    def emit(self, record: logging.LogRecord) -> None:
        self._write_log(_level_of(record), self.format(record))


def _level_of(record: logging.LogRecord) -> Level:
    if record.levelno >= logging.ERROR:
        return Level.SEVERE
    if record.levelno >= logging.WARNING:
        return Level.WARNING
    if record.levelno >= logging.INFO:
        return Level.INFO
    if record.levelno >= logging.DEBUG:
        return Level.FINE
    return Level.FINEST


class _ByteWriter(io.RawIOBase):
    """The `buffer` of a text stream."""

    def __init__(self, text_stream: io.TextIOBase) -> None:
        self._text_stream = text_stream

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._text_stream.write(str(data, "utf-8", "backslashreplace"))
        return len(data)


class _LineWriter(io.TextIOBase):
    """A text stream that makes a log record of each line that is not blank."""

    encoding = "utf-8"
    write_log: WriteLog

    def __init__(self, level: Level) -> None:
        self._level = level
        self._unfinished_line = ""
        self.buffer = _ByteWriter(self)

    def write(self, text: str) -> int:
        lines = (self._unfinished_line + text).split("\n")
        self._unfinished_line = lines.pop()
        for line in lines:
            if line.strip():
                self.write_log(self._level, line)
        return len(text)


_STDOUT = _LineWriter(Level.INFO)
_STDERR = _LineWriter(Level.WARNING)
