"""`cx.record`, which must not raise whatever it is given."""

import json
import math
from collections.abc import Mapping
from decimal import Decimal
from numbers import Real
from typing import Any


def record(host: Any, input_index: int, name: object, value: object, labels: object) -> None:
    """A mistake becomes one that the host leaves out and counts: no metric or label has an empty name."""
    if not isinstance(labels, Mapping):
        labels = {} if labels is None else {"": ""}
    host_labels = [host.metrics.Label(_label_text(label), _label_text(text)) for label, text in labels.items()]
    host.metrics.record(input_index, _label_text(name) if isinstance(name, str) else "", _to_float(value), host_labels)


def _to_float(value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, Real | Decimal):
        return math.nan
    try:
        return float(value)
    except (OverflowError, ValueError):
        return math.nan


def _label_text(value: object) -> str:
    try:
        # UTF-8 cannot hold a lone surrogate. `str` would give a string enum's name in place of its value.
        return _to_text(value).encode(errors="backslashreplace").decode()
    except Exception:
        return ""


def _to_text(value: object) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, int | list | tuple | dict):
        return json.dumps(value, separators=(",", ":"), ensure_ascii=False)
    if isinstance(value, Real | Decimal):
        return _plain_digits(_to_float(value))
    return "" if value is None else str(value)


def _plain_digits(number: float) -> str:
    """A number without an exponent, as the host and the other SDKs write it."""
    if not math.isfinite(number):
        return ""
    # Adding zero turns -0 into 0.
    return format(Decimal(repr(number + 0.0)), "f").removesuffix(".0")
