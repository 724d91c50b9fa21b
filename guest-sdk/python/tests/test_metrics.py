"""What `cx.record` passes to the host."""

import math
import unittest
from datetime import date
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from types import SimpleNamespace
from typing import Any

from weir_guest._context import ENDED, Call, Context
from weir_guest._json import ExactJson


class Reason(str, Enum):  # noqa: UP042, since the `str` of this older form is not its value.
    LATE = "late"


def recorded(*arguments: Any) -> Any:
    """The name, the value and the labels that the host gets."""
    calls: list[Any] = []
    metrics = SimpleNamespace(Label=lambda *label: label, record=lambda _, *call: calls.append(call))
    Context(Call(SimpleNamespace(metrics=metrics), {}), 0, ExactJson()).record(*arguments)
    return calls[0]


class RecordTest(unittest.TestCase):
    def test_any_number_is_a_float_and_anything_else_is_nan(self) -> None:
        for number in [Decimal("2.5"), Fraction(5, 2), 2.5]:
            self.assertEqual(recorded("m", number), ("m", 2.5, []))
        for bad in ["1", None, True, 10**400, Decimal("sNaN"), 1j, [1]]:
            self.assertTrue(math.isnan(recorded("m", bad)[1]), bad)

    def test_any_label_becomes_text(self) -> None:
        cases = [
            (Reason.LATE, "late"),
            (Decimal("7.00"), "7"),
            (date(2031, 4, 9), "2031-04-09"),
            ([1, None], "[1,null]"),
            ("\ud800", "\\ud800"),
            (math.inf, ""),
            ([object()], ""),
        ]
        for value, text in cases:
            self.assertEqual(recorded("m", 1, {"label": value})[2], [("label", text)])

    def test_a_bad_name_or_labels_are_ones_that_nothing_declares(self) -> None:
        self.assertEqual(recorded(None, 1, "late"), ("", 1.0, [("", "")]))

    def test_a_stale_context_raises(self) -> None:
        cx = Context(Call(None, {}), 0, ExactJson())
        cx._call = ENDED
        with self.assertRaisesRegex(RuntimeError, "a message that has ended"):
            cx.record("m", 1)
