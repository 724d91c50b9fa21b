"""The `cx.state` of a stateful part."""

import math
from collections.abc import Callable, Iterator
from datetime import timedelta
from typing import Any, AnyStr

from weir_guest._convert import to_bytes, to_unsigned
from weir_guest._json import ExactJson

_MILLISECOND = timedelta(milliseconds=1)
_PAGE_ENTRIES = 100
"""A scan that ends early has read at most this many entries in vain."""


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

    def scan(self, prefix: AnyStr, after: AnyStr | None = None) -> Iterator[tuple[AnyStr, Any]]:
        """Works like `scan_bytes`, for values that were stored as JSON."""
        for key, stored in self.scan_bytes(prefix, after):
            yield key, self._json.parse(stored)

    def scan_bytes(self, prefix: AnyStr, after: AnyStr | None = None) -> Iterator[tuple[AnyStr, bytes]]:
        """Yields each key that starts with `prefix`, with its value, in the order of the keys' bytes.

        With `after`, only greater keys count. The keys are text if the prefix is. State may be written meanwhile, but a
        page that has been fetched stays as it was.
        """
        last_key = None if after is None else to_bytes(after)
        while True:
            page = self._store().scan(self._input_index, to_bytes(prefix), last_key, _PAGE_ENTRIES)
            for entry in page.entries:
                yield entry.key.decode() if isinstance(prefix, str) else entry.key, entry.value
            last_key = page.next
            if last_key is None:
                return
