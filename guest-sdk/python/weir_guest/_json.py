"""JSON in which a number that is passed on unchanged keeps its digits."""

import json
import re
from decimal import Decimal
from typing import Any

_NEGATIVE_ZERO = re.compile(r"-0[\s,\]}]")


class _Written(float):
    """A float that was written otherwise than Python would write it. Arithmetic gives a plain one."""

    text: str


class Digits:
    """Reads and writes the values of one message."""

    def __init__(self, inherited: "Digits | None" = None) -> None:
        # The fast encoder would write a `_Written` as a plain float.
        self._has_written: bool = inherited is not None and inherited._has_written

    def parse(self, text: bytes | str) -> Any:
        global _reading
        _reading = self
        text = text if isinstance(text, str) else text.decode()
        return (_ZERO_DECODER if "-0" in text and _NEGATIVE_ZERO.search(text) else _DECODER).decode(text)

    def write(self, value: object) -> bytes:
        try:
            text = _write(value) if self._has_written else _ENCODER.encode(value)
        except TypeError:
            text = _write(value)
        # Half a surrogate pair becomes its JSON escape.
        return text.encode(errors="backslashreplace")


_reading = Digits()


def _real(text: str) -> float:
    number = float(text)
    if repr(number) == text:
        return number
    written = _Written(number)
    written.text = text
    _reading._has_written = True
    return written


def _write(value: object) -> str:
    if isinstance(value, _Written):
        return value.text
    if isinstance(value, Decimal) and value.is_finite():
        return str(value)
    if isinstance(value, dict):
        names = (name if isinstance(name, str) else _write(name) for name in value)
        members = (f"{_ENCODER.encode(name)}:{_write(own)}" for name, own in zip(names, value.values(), strict=True))
        return f"{{{','.join(members)}}}"
    if isinstance(value, list | tuple):
        return f"[{','.join(map(_write, value))}]"
    return _ENCODER.encode(value)


_DECODER = json.JSONDecoder(parse_float=_real)
_ZERO_DECODER = json.JSONDecoder(parse_float=_real, parse_int=lambda text: _real(text) if text == "-0" else int(text))
_ENCODER = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False, allow_nan=False)
