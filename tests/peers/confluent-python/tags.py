"""Avro's values that JSON lacks, as objects such as {"$decimal": "1.50"}. They owe nothing to weir's mapping."""

from collections.abc import Callable
from datetime import date, datetime
from decimal import Decimal
from typing import Any
from uuid import UUID

# Each tag's type, and how it is read and written. A datetime is also a date, so it comes first.
TAGS: dict[str, tuple[type, Callable[[str], Any], Callable[[Any], str]]] = {
    "$bytes": (bytes, bytes.fromhex, bytes.hex),
    "$decimal": (Decimal, Decimal, str),
    "$uuid": (UUID, UUID, str),
    "$timestamp": (datetime, datetime.fromisoformat, datetime.isoformat),
    "$date": (date, date.fromisoformat, date.isoformat),
}


def to_native(members: dict[str, Any]) -> Any:
    for tag, (_, parse, _) in TAGS.items():
        if tag in members:
            return parse(members[tag])
    return members


def from_native(value: Any) -> dict[str, str]:
    for tag, (kind, _, to_text) in TAGS.items():
        if isinstance(value, kind):
            return {tag: to_text(value)}
    raise TypeError(f"there is no tag for {type(value)}")
