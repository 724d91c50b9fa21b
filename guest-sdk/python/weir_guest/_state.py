"""The `cx.state` of a stateful part."""

import math
from collections.abc import Callable
from datetime import timedelta
from typing import Any

from weir_guest._convert import to_bytes, to_unsigned
from weir_guest._json import ExactJson

_MILLISECOND = timedelta(milliseconds=1)


class State:
    """Keys and values that are private to the part and the message's partition.

    Writes are dropped if the message fails.
    """

    def __init__(self, store: Callable[[], Any], input_index: int, json: ExactJson) -> None:
        self._store = store
        self._input_index = input_index
        self._json = json

    def get(self, key: bytes | str, default: Any = None) -> Any:
        """Reads a value that was stored as JSON."""
        stored = self.get_bytes(key)
        return default if stored is None else self._json.parse(stored)

    def set(self, key: bytes | str, value: object, lifetime: timedelta | None = None) -> None:
        """Stores a value as JSON. It expires after `lifetime`, if that is given."""
        self.set_bytes(key, self._json.write(value), lifetime)

    def get_bytes(self, key: bytes | str) -> bytes | None:
        """Reads a value as it was stored."""
        stored: bytes | None = self._store().get(self._input_index, to_bytes(key))
        return stored

    def set_bytes(self, key: bytes | str, value: bytes, lifetime: timedelta | None = None) -> None:
        """Stores bytes. They expire after `lifetime`, if that is given."""
        millis = None if lifetime is None else to_unsigned(math.ceil(lifetime / _MILLISECOND))
        self._store().set(self._input_index, to_bytes(key), to_bytes(value), millis)

    def delete(self, key: bytes | str) -> None:
        """Removes a key, if it is there."""
        self._store().delete(self._input_index, to_bytes(key))
