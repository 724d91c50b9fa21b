"""JSON in which a number that is passed on unchanged keeps its digits."""

import json
import re
from decimal import Decimal
from typing import Any

_NEGATIVE_ZERO = re.compile(r"-0[\s,\]}]")


class _FloatWithText(float):
    """A float that was written otherwise than Python would write it. Arithmetic gives a plain float."""

    text: str


class ExactJson:
    """Reads and writes the JSON of one message.

    `parent` is the one that read the settings, from which every message can copy numbers.
    """

    def __init__(self, parent: "ExactJson | None" = None) -> None:
        self._has_read_float_with_text: bool = parent is not None and parent._has_read_float_with_text

    def parse(self, text: bytes | str) -> Any:
        global _current_parser
        _current_parser = self
        if not isinstance(text, str):
            text = text.decode()
        # The search for a substring is much faster than the pattern, and usually settles it.
        if "-0" in text and _NEGATIVE_ZERO.search(text):
            return _NEGATIVE_ZERO_DECODER.decode(text)
        return _DECODER.decode(text)

    def write(self, value: object) -> bytes:
        if self._has_read_float_with_text:
            # The fast encoder would write a `_FloatWithText` as a plain float.
            text = _write_exactly(value)
        else:
            try:
                text = _ENCODER.encode(value)
            except TypeError:
                # The fast encoder does not know `Decimal`.
                text = _write_exactly(value)
        # Half a surrogate pair becomes its JSON escape.
        return text.encode(errors="backslashreplace")


_current_parser = ExactJson()
"""The decoders are made only once, so this tells their hooks for whom they are parsing."""


def _parse_float(text: str) -> float:
    number = float(text)
    if repr(number) == text:
        return number
    with_text = _FloatWithText(number)
    with_text.text = text
    _current_parser._has_read_float_with_text = True
    return with_text


def _parse_int_or_negative_zero(text: str) -> int | float:
    """An `int` has no negative zero."""
    return _parse_float(text) if text == "-0" else int(text)


def _write_exactly(value: object) -> str:
    if isinstance(value, _FloatWithText):
        return value.text
    if isinstance(value, Decimal) and value.is_finite():
        return str(value)
    if isinstance(value, dict):
        members = []
        for key, member in value.items():
            name = key if isinstance(key, str) else _write_exactly(key)
            members.append(f"{_ENCODER.encode(name)}:{_write_exactly(member)}")
        return "{" + ",".join(members) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(_write_exactly, value)) + "]"
    return _ENCODER.encode(value)


_DECODER = json.JSONDecoder(parse_float=_parse_float)
# This one is slower, since it calls Python code for every integer.
_NEGATIVE_ZERO_DECODER = json.JSONDecoder(parse_float=_parse_float, parse_int=_parse_int_or_negative_zero)
_ENCODER = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False, allow_nan=False)
