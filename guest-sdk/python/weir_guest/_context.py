"""A part's link to the host."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from enum import IntEnum
from types import EllipsisType
from typing import Any

from weir_guest._json import Digits

Message = dict[str, Any]
"""A JSON object."""

Header = tuple[bytes, bytes | None]
"""A name and a value."""


class Level(IntEnum):
    """How much a log record matters, least first."""

    FINEST = 0
    FINER = 1
    FINE = 2
    CONFIG = 3
    INFO = 4
    WARNING = 5
    SEVERE = 6


@dataclass
class Call:
    """What the messages of one call share."""

    host: Any
    """The package of the WIT's imports, which exists only inside a component."""
    settings: Any
    values: list[bytes] = field(default_factory=list)
    inputs: list[int] = field(default_factory=list)


def _bytes(given: bytes | str) -> bytes:
    return given.encode() if isinstance(given, str) else bytes(given)


def _natural(number: int) -> int:
    """The bindings would trap on any other."""
    if not isinstance(number, int) or not 0 <= number < 1 << 63:
        raise ValueError(f"{number!r} is not a whole number from 0")
    return number


def whole_text(text: object) -> str:
    return str(text).encode(errors="backslashreplace").decode()


def log(host: Any, index: int | None, level: Level, text: object, attributes: Mapping[str, object]) -> None:
    def wrap(value: object) -> Any:
        if isinstance(value, bool):
            return host.types.AttributeValue_Boolean(value)
        if isinstance(value, int) and abs(value) < 1 << 63:
            return host.types.AttributeValue_Integer(value)
        if isinstance(value, float):
            return host.types.AttributeValue_Real(value)
        return host.types.AttributeValue_Text(whole_text(value))

    own = host.telemetry.Level(level.value)
    if host.telemetry.is_logged(own):
        wrapped = [host.types.Attribute(name, wrap(value)) for name, value in attributes.items()]
        host.telemetry.log(index, own, whole_text(text), wrapped)


class State:
    """Private to the part and the message's partition. Writes are dropped if the message fails."""

    def __init__(self, store: Any, index: int, digits: Digits) -> None:
        self._store = store
        self._index = index
        self._digits = digits

    def get(self, key: bytes | str, default: Any = None) -> Any:
        """Reads a value that was stored as JSON."""
        stored = self.get_bytes(key)
        return default if stored is None else self._digits.parse(stored)

    def set(self, key: bytes | str, value: object, lifetime: timedelta | None = None) -> None:
        """Stores a value as JSON, for `lifetime` or for good."""
        self.set_bytes(key, self._digits.write(value), lifetime)

    def get_bytes(self, key: bytes | str) -> bytes | None:
        stored: bytes | None = self._store.get(self._index, _bytes(key))
        return stored

    def set_bytes(self, key: bytes | str, value: bytes, lifetime: timedelta | None = None) -> None:
        millis = None if lifetime is None else _natural(math.ceil(lifetime / timedelta(milliseconds=1)))
        self._store.set(self._index, _bytes(key), _bytes(value), millis)

    def delete(self, key: bytes | str) -> None:
        self._store.delete(self._index, _bytes(key))


class Context:
    """A part's link to the host while it handles one message."""

    __slots__ = ("_call", "_digits", "_index", "settings")

    def __init__(self, call: Call, index: int, digits: Digits) -> None:
        self._call = call
        self._index = index
        self._digits = digits
        self.settings: Any = call.settings
        """The part's `settings` from the manifest."""

    @property
    def key(self) -> bytes | None:
        key: bytes | None = self._call.host.inputs.key(self._index)
        return key

    @property
    def headers(self) -> list[Header]:
        return [(header.name, header.value) for header in self._call.host.inputs.headers(self._index)]

    @property
    def timestamp(self) -> int | None:
        """Milliseconds since the epoch."""
        millis: int | None = self._call.host.inputs.timestamp(self._index)
        return millis

    @property
    def topic(self) -> str:
        """The topic of the record that led to this message."""
        return str(self._call.host.inputs.topic(self._index))

    @property
    def partition(self) -> int:
        return int(self._call.host.inputs.partition(self._index))

    @property
    def offset(self) -> int:
        return int(self._call.host.inputs.offset(self._index))

    @property
    def state(self) -> State:
        """Needs `stateful: true` in the manifest."""
        if not hasattr(self._call.host, "state"):
            raise RuntimeError("this part has no state; give it `stateful: true` and run `weir build`")
        return State(self._call.host.state, self._index, self._digits)

    def emit(
        self,
        value: Mapping[str, object],
        *,
        route: str | None = None,
        key: bytes | str | EllipsisType | None = ...,
        headers: Iterable[tuple[bytes | str, bytes | str | None]] | None = None,
        timestamp: int | None = None,
    ) -> None:
        """Adds an output. What is not given is the input's, and `key=None` removes the key."""
        call = self._call
        host, output = call.host, len(call.values)
        call.values.append(self._digits.write(value))
        call.inputs.append(self._index)
        if route is not None:
            host.outputs.set_route(output, str(route))
        if key is not ...:
            host.outputs.set_key(output, None if key is None else _bytes(key))
        if headers is not None:
            pairs = ((_bytes(name), None if own is None else _bytes(own)) for name, own in headers)
            host.outputs.set_headers(output, [host.types.Header(name, own) for name, own in pairs])
        if timestamp is not None:
            host.outputs.set_timestamp(output, _natural(timestamp))

    def count(self, subpart: str, amount: int = 1) -> None:
        """Adds to the counter of `<part>.<subpart>`, if the message succeeds."""
        self._call.host.telemetry.count(self._index, str(subpart), _natural(amount))

    def trace(self, subpart: str, payload: Mapping[str, object] | None = None) -> None:
        """Records a moment in the message's trace. The payload is written only if it is traced."""
        telemetry, text = self._call.host.telemetry, None
        try:
            if payload is not None and telemetry.is_traced(self._index):
                text = self._digits.write(payload).decode()
        except (TypeError, ValueError) as error:
            # Whether a message succeeds must not depend on whether it was sampled.
            self.log(Level.WARNING, f"the payload of `{subpart}` is left out: {error}")
        telemetry.trace(self._index, str(subpart), text)

    def log(self, level: Level, text: object, /, **attributes: str | int | float | bool) -> None:
        """Writes to the application's log, with the message's trace id."""
        log(self._call.host, self._index, level, text, attributes)
