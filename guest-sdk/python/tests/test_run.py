"""What a part's function gets and what the host gets from it: tables, timers, scans and tombstones."""

import json
import random
import unittest
from collections.abc import Callable
from decimal import Decimal
from enum import Enum
from itertools import accumulate, islice
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple
from unittest.mock import Mock, call, patch

from weir_guest import Context, TimeBase, Timer
from weir_guest._parts import declared_functions
from weir_guest._run import Runner

KEY_VECTORS = Path(__file__).parents[3] / "tests/vectors/table-keys.jsonl"


class HostTimeBase(Enum):
    RECORD_TIME = 0
    CLOCK = 1


class HostTimer(NamedTuple):
    name: str
    base: HostTimeBase
    time: int
    payload: bytes


def batch(*texts: str) -> SimpleNamespace:
    encoded = [text.encode() for text in texts]
    return SimpleNamespace(text=b"".join(encoded), ends=list(accumulate(map(len, encoded))))


def page(keys: list[bytes], next_key: bytes | None) -> SimpleNamespace:
    return SimpleNamespace(entries=[SimpleNamespace(key=key, value=b"1.50") for key in keys], next=next_key)


class RunTest(unittest.TestCase):
    def setUp(self) -> None:
        self.host = Mock()
        self.host.types.Batch = lambda text, ends: text.decode()
        self.host.types.Results = lambda values, inputs: values
        self.host.timers.TimeBase = HostTimeBase
        self.host.timers.Timer = HostTimer
        self.runner = Runner(self.host, "stream")

    def process(self, function: Callable[[Any, Context], object], *messages: str) -> Any:
        """Returns the text of the outputs."""
        with patch.dict(declared_functions, stream=[function]), patch("weir_guest._run.finish_lines"):
            return self.runner.process(batch(*messages))

    def fire(self, function: Callable[[Timer, Context], object], *timers: HostTimer) -> Any:
        with patch.dict(declared_functions, on_timer=[function]), patch("weir_guest._run.finish_lines"):
            return self.runner.fire(list(timers))

    def failures(self) -> dict[int, str]:
        return dict(each.args for each in self.host.outputs.fail.call_args_list)

    def keys_looked_up(self, messages: list[str]) -> list[str]:
        self.host.tables.get.return_value = None
        self.process(lambda message, cx: cx.table("t").get(message["id"]), *messages)
        self.assertEqual(self.failures(), {})
        return [each.args[2].decode() for each in self.host.tables.get.call_args_list]

    def test_a_row_keeps_its_digits_and_a_missing_one_is_the_default(self) -> None:
        self.host.tables.get.side_effect = [b'{"n":1.50}', None, None]

        def look_up(_: object, cx: Context) -> None:
            table = cx.table("t")
            cx.emit({"rows": [table.get("a"), table.get(b"\xff"), table.get("c", {}), table.get(None, 0)]})

        self.assertEqual(self.process(look_up, "{}"), '{"rows":[{"n":1.50},null,{},0]}')
        self.assertEqual(self.host.tables.get.call_args_list, [call(0, "t", key) for key in [b"a", b"\xff", b"c"]])

    def test_a_key_has_the_text_that_the_host_gives_it(self) -> None:
        lines = KEY_VECTORS.read_text(encoding="utf-8").splitlines()
        self.assertEqual(self.keys_looked_up(lines), [json.loads(line)["text"] for line in lines])

    def test_all_spellings_of_a_number_are_one_key_with_its_value(self) -> None:
        draw = random.Random(1)
        numbers = [
            (draw.randint(-(10**25), 10**25) // 10 ** draw.randrange(25), draw.randint(-70, 70)) for _ in range(300)
        ]
        spellings = [text for whole, power in numbers for text in (f"{whole}e{power}", f"{whole}.00E{power:+}")]
        keys = self.keys_looked_up([f'{{"id":{text}}}' for text in spellings])
        self.assertEqual(keys[::2], keys[1::2])
        self.assertEqual(list(map(Decimal, keys)), list(map(Decimal, spellings)))

    def test_a_scan_goes_on_past_an_empty_page(self) -> None:
        self.host.state.scan.side_effect = [page([b"p1", b"p2"], b"p2"), page([], b"p5"), page([b"p6"], None)]
        output = self.process(lambda _, cx: cx.emit(dict(cx.state.scan("p", after="p0"))), "{}")
        self.assertEqual(output, '{"p1":1.50,"p2":1.50,"p6":1.50}')
        self.assertEqual([each.args[2] for each in self.host.state.scan.call_args_list], [b"p0", b"p2", b"p5"])

    def test_a_scan_fetches_only_the_pages_that_are_read_and_none_after_its_message(self) -> None:
        self.host.state.scan.return_value = page([b"\xff"], b"\xff")
        scans: list[Any] = []
        entries: list[object] = []

        def read_one(_: object, cx: Context) -> None:
            scans.append(cx.state.scan_bytes(b""))
            entries.extend(islice(scans[0], 1))

        self.process(read_one, "{}", "{}")
        self.assertEqual((entries, self.host.state.scan.call_count), ([(b"\xff", b"1.50")], 1))
        self.assertIn("a message that has ended", self.failures()[1])

    def test_a_timer_comes_back_as_it_was_set(self) -> None:
        def set_two(message: object, cx: Context) -> None:
            cx.timers.set("a", 5, message, base=TimeBase.CLOCK)
            cx.timers.set("b", 7)
            cx.timers.cancel("c")

        self.process(set_two, '{"n":1.50}')
        timers = [
            HostTimer("a", HostTimeBase.CLOCK, 5, b'{"n":1.50}'),
            HostTimer("b", HostTimeBase.RECORD_TIME, 7, b""),
        ]
        self.assertEqual(self.host.timers.mock_calls, [*(call.set(0, each) for each in timers), call.cancel(0, "c")])

        output = self.fire(
            lambda timer, cx: cx.emit({timer.name: [timer.time, timer.base.name, timer.payload]}), *timers
        )
        self.assertEqual(output, '{"a":[5,"CLOCK",{"n":1.50}]}{"b":[7,"RECORD_TIME",null]}')

    def test_a_timer_fails_alone(self) -> None:
        timers = [HostTimer("t", HostTimeBase.CLOCK, 0, payload) for payload in [b"\xff", b"{}", b""]]
        self.fire(lambda timer, _: timer.payload, *timers)
        self.assertEqual(list(self.failures()), [0, 1])
        self.assertIn("give each output to `cx.emit`", self.failures()[1])

    def test_a_bad_time_or_a_missing_handler_fails_the_message(self) -> None:
        self.process(lambda message, cx: cx.timers.set("t", message["at"]), '{"at":-1}', '{"at":1.5}', '{"at":null}')
        self.assertEqual(["not a whole number from 0" in each for each in self.failures().values()], [True] * 3)
        self.host.timers.set.assert_not_called()

        del self.host.timers
        self.process(lambda _, cx: cx.timers, "{}")
        self.assertIn("a function with `@on_timer`", self.failures()[0])

    def test_two_handlers_are_refused(self) -> None:
        with patch.dict(declared_functions, stream=[print], on_timer=[print, print]):
            self.assertIn("one function with `@on_timer`, and has 2", str(self.runner.start("{}")))

    def test_a_tombstone_is_none_and_only_emit_tombstone_makes_one(self) -> None:
        def rekey(message: Any, cx: Context) -> None:
            cx.emit(message)
            if message is None:
                cx.emit_tombstone(key="k", route="r")

        self.assertEqual(self.process(rekey, "{}", "null"), "{}nullnull")
        self.assertEqual(
            self.host.outputs.mock_calls, [call.set_route(2, "r"), call.set_key(2, b"k"), call.set_tombstone(2)]
        )
