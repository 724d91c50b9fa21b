"""The `cx` that a part's function gets with each message."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from types import EllipsisType
from typing import Any, NoReturn, cast

from weir_guest._convert import to_bytes, to_unsigned
from weir_guest._json import ExactJson
from weir_guest._logging import Level, log
from weir_guest._metrics import record
from weir_guest._state import State
from weir_guest._tables import Table
from weir_guest._timers import Timers

Message = dict[str, Any]
"""A JSON object."""

Header = tuple[bytes, bytes | None]
"""A Kafka header's name and value."""

_OutputKey = bytes | str | EllipsisType | None
_OutputHeaders = Iterable[tuple[bytes | str, bytes | str | None]]


@dataclass
class Call:
    """What the messages of one call from the host share."""

    host: Any
    """The package of the WIT's imports, which exists only inside a component."""
    settings: Any
    values: list[bytes] = field(default_factory=list)
    """The JSON of the outputs so far."""
    inputs: list[int] = field(default_factory=list)
    """The index of the input that each output came from."""


class _EndedCall:
    """Takes the place of a context's call after its message, when its index would be that of another message."""

    def __getattr__(self, name: str) -> NoReturn:
        raise RuntimeError(
            "this `cx` belongs to a message that has ended; use the `cx` of the current message, "
            "and keep data for later in `cx.state`"
        )


ENDED = cast(Call, _EndedCall())


class Context:
    """A part's link to the host while it handles one message, or one timer."""

    __slots__ = ("_call", "_input_index", "_json", "settings")

    def __init__(self, call: Call, input_index: int, json: ExactJson) -> None:
        self._call = call
        self._input_index = input_index
        self._json = json
        self.settings: Any = call.settings
        """The part's `settings` from the manifest."""

    @property
    def key(self) -> bytes | None:
        """The message's key."""
        key: bytes | None = self._call.host.inputs.key(self._input_index)
        return key

    @property
    def headers(self) -> list[Header]:
        """The message's headers, in order."""
        return [(header.name, header.value) for header in self._call.host.inputs.headers(self._input_index)]

    @property
    def timestamp(self) -> int | None:
        """The message's time, in milliseconds since the epoch."""
        millis: int | None = self._call.host.inputs.timestamp(self._input_index)
        return millis

    @property
    def topic(self) -> str:
        """The topic of the record that led to this message."""
        return str(self._call.host.inputs.topic(self._input_index))

    @property
    def partition(self) -> int:
        """That record's partition."""
        return int(self._call.host.inputs.partition(self._input_index))

    @property
    def offset(self) -> int:
        """That record's offset."""
        return int(self._call.host.inputs.offset(self._input_index))

    @property
    def now(self) -> int:
        """The host's clock, in milliseconds since the epoch. In `weir test` it is the script's."""
        return int(self._call.host.clock.now())

    @property
    def state(self) -> State:
        """The part's state, which needs `stateful: true` in the manifest."""
        if not hasattr(self._call.host, "state"):
            raise RuntimeError("this part has no state; give it `stateful: true` and run `weir build`")
        # The store is looked up at each use, which fails once the message has ended.
        return State(lambda: self._call.host.state, self._input_index, self._json)

    @property
    def timers(self) -> Timers:
        """The timers under the message's key, which need `stateful: true` and a function with `@on_timer`."""
        if not hasattr(self._call.host, "timers"):
            raise RuntimeError(
                "this part has no timers; give it `stateful: true` and a function with `@on_timer`, "
                "and run `weir build`"
            )
        return Timers(lambda: self._call.host.timers, self._input_index, self._json)

    def table(self, name: str) -> Table:
        """One of the tables that the part lists under `tables` in the manifest."""
        return Table(lambda: self._call.host.tables, self._input_index, self._json, name)

    def emit(
        self,
        value: Mapping[str, object],
        *,
        route: str | None = None,
        key: _OutputKey = ...,
        headers: _OutputHeaders | None = None,
        timestamp: int | None = None,
    ) -> None:
        """Adds an output. If the message then fails, none go out.

        The output keeps its input's key, headers and time unless they are given. `key=None` removes the key.
        """
        self._add_output(self._json.write(value), route, key, headers, timestamp)

    def emit_tombstone(
        self,
        *,
        route: str | None = None,
        key: _OutputKey = ...,
        headers: _OutputHeaders | None = None,
        timestamp: int | None = None,
    ) -> None:
        """Works like `emit`, and adds a record with no value. The message fails if that has no key."""
        output_index = self._add_output(b"null", route, key, headers, timestamp)
        self._call.host.outputs.set_tombstone(output_index)

    def _add_output(
        self, text: bytes, route: str | None, key: _OutputKey, headers: _OutputHeaders | None, timestamp: int | None
    ) -> int:
        """Returns the output's index."""
        call = self._call
        output_index = len(call.values)
        call.values.append(text)
        call.inputs.append(self._input_index)

        host = call.host
        if route is not None:
            host.outputs.set_route(output_index, str(route))
        if key is not ...:
            host.outputs.set_key(output_index, _optional_bytes(key))
        if headers is not None:
            host_headers = [host.types.Header(to_bytes(name), _optional_bytes(content)) for name, content in headers]
            host.outputs.set_headers(output_index, host_headers)
        if timestamp is not None:
            host.outputs.set_timestamp(output_index, to_unsigned(timestamp))
        return output_index

    def count(self, subpart: str, amount: int = 1) -> None:
        """Adds to the counter of `<part>.<subpart>`, if the message succeeds."""
        self._call.host.telemetry.count(self._input_index, str(subpart), to_unsigned(amount))

    def record(self, name: str, value: float | Decimal | None, labels: Mapping[str, object] | None = None) -> None:
        """Adds to a counter or a histogram that the part declares in its `metrics`, if the message succeeds.

        A label's number or boolean becomes text as in JSON, and `None` is empty. No mistake fails the message: the
        host leaves out and counts a bad value, and a name that is not declared.
        """
        record(self._call.host, self._input_index, name, value, labels)

    def trace(self, subpart: str, payload: Mapping[str, object] | None = None) -> None:
        """Records a moment in the message's trace. The payload is written only if it is traced."""
        telemetry = self._call.host.telemetry
        text = None
        try:
            if payload is not None and telemetry.is_traced(self._input_index):
                text = self._json.write(payload).decode()
        except (TypeError, ValueError) as error:
            # This does not fail the message, since its success must not depend on whether it was sampled.
            self.log(Level.WARNING, f"the payload of `{subpart}` is left out: {error}")
        telemetry.trace(self._input_index, str(subpart), text)

    def log(self, level: Level, text: object, /, **attributes: str | int | float | bool) -> None:
        """Writes to the application's log, with the message's trace id."""
        log(self._call.host, self._input_index, level, text, attributes)


def _optional_bytes(value: bytes | str | None) -> bytes | None:
    return None if value is None else to_bytes(value)
