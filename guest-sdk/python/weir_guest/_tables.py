"""What `cx.table` gives, and the text under which the host keeps a row."""

import json
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from weir_guest._convert import to_bytes, to_valid_text
from weir_guest._json import ExactJson

_MAX_ZEROS = 40
"""The host writes a number that would need more zeros than this with an exponent."""
_DECIMAL_DECODER = json.JSONDecoder(parse_int=Decimal, parse_float=Decimal)


class Table:
    """One of the tables that the part lists under `tables`. Reading any other fails the message."""

    def __init__(self, tables: Callable[[], Any], input_index: int, json: ExactJson, name: str) -> None:
        self._tables = tables
        self._input_index = input_index
        self._json = json
        self._name = to_valid_text(name)

    def get(self, key: object, default: Any = None) -> Any:
        """Returns the row as it is now, or `default` if there is none. The key `None` has no row.

        Keys are compared as text, so `7`, `7.0` and `"7"` find the same row.
        """
        if key is None:
            return default
        row = self._tables().get(self._input_index, self._name, self._key_bytes(key))
        return default if row is None else self._json.parse(row)

    def _key_bytes(self, key: object) -> bytes:
        if isinstance(key, str | bytes):
            return to_bytes(key)
        with_decimals = _DECIMAL_DECODER.decode(self._json.write(key).decode())
        return _canonical_json(with_decimals).encode()


def _canonical_json(value: object) -> str:
    """JSON as the host writes a key: members in the order of their names, and one text for equal numbers."""
    if isinstance(value, Decimal):
        return _plain_number(value)
    if isinstance(value, list):
        return "[" + ",".join(map(_canonical_json, value)) + "]"
    if isinstance(value, dict):
        return "{" + ",".join(f"{_canonical_json(name)}:{_canonical_json(value[name])}" for name in sorted(value)) + "}"
    return json.dumps(value, ensure_ascii=False)


def _plain_number(number: Decimal) -> str:
    # `Decimal.normalize` would round to the precision of its context.
    digits = "".join(map(str, number.as_tuple().digits)).rstrip("0")
    if not digits:
        return "0"
    digits_before_point = number.adjusted() + 1
    power = digits_before_point - len(digits)
    with_exponent = f"{'-' if number.is_signed() else ''}{digits}e{power}"
    is_far_from_point = power > _MAX_ZEROS or digits_before_point < -_MAX_ZEROS
    return with_exponent if is_far_from_point else format(Decimal(with_exponent), "f")
