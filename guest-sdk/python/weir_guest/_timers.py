"""The `cx.timers` of a part with a timer handler, and what that handler gets."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from typing import Any

from weir_guest._convert import to_unsigned, to_valid_text
from weir_guest._json import ExactJson


class TimeBase(Enum):
    """What must reach a timer's time for it to fire."""

    RECORD_TIME = 0
    """The part's time, which follows the times of the records."""
    CLOCK = 1
    """The host's clock, as `cx.now` gives it."""


@dataclass(frozen=True)
class Timer:
    """A timer whose time has come. Its key is `cx.key`."""

    name: str
    time: int
    """Milliseconds since the epoch."""
    payload: Any
    """What it was set with, or `None`."""
    base: TimeBase


def read_timer(fired: Any, json: ExactJson) -> Timer:
    """`fired` is the WIT's `timer`."""
    payload = json.parse(fired.payload) if fired.payload else None
    return Timer(fired.name, fired.time, payload, TimeBase(fired.base.value))


class Timers:
    """The timers under the message's key. What is set or cancelled is undone if the message fails."""

    def __init__(self, timers: Callable[[], Any], input_index: int, json: ExactJson) -> None:
        self._timers = timers
        self._input_index = input_index
        self._json = json

    def set(self, name: str, time: int, payload: object = None, *, base: TimeBase = TimeBase.RECORD_TIME) -> None:
        """Sets a timer for `time`, in milliseconds since the epoch, in place of any with this name.

        The name has 1 to 256 bytes. The payload has at most 4,096 as JSON.
        """
        timers = self._timers()
        host_base = timers.TimeBase(TimeBase(base).value)
        stored = b"" if payload is None else self._json.write(payload)
        timers.set(self._input_index, timers.Timer(to_valid_text(name), host_base, to_unsigned(time), stored))

    def cancel(self, name: str) -> None:
        """Removes the timer with this name, if there is one."""
        self._timers().cancel(self._input_index, to_valid_text(name))
