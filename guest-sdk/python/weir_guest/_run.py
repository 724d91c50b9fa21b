"""Turns the host's batches into calls of a function of one message."""

import inspect
import sys
from collections.abc import Callable, Iterable
from itertools import accumulate, pairwise
from typing import Any, TypeVar

from weir_guest._context import ENDED, Call, Context
from weir_guest._failure import describe
from weir_guest._json import ExactJson
from weir_guest._logging import Level, finish_lines, log, redirect_output
from weir_guest._parts import Reject, declared_functions
from weir_guest._timers import read_timer

_NO_LIMIT = 0
_Input = TypeVar("_Input")


class Runner:
    """Runs the one function that has the decorator `kind`, which is "stream" or "reducer", and any timer handler."""

    def __init__(self, host: Any, kind: str) -> None:
        self._host = host
        self._kind = kind
        self._settings: Any = None
        self._settings_json = ExactJson()
        self._current_input: int | None = None
        """The index of the message that is being handled, for `print` and `logging`."""

    def start(self, settings: str) -> str | None:
        """Returns why the part cannot start, or `None` if it has."""
        function_count = len(declared_functions[self._kind])
        if function_count != 1:
            return f"main.py must have one function with `@{self._kind}`, and has {function_count}"
        handler_count = len(declared_functions["on_timer"])
        if handler_count > 1:
            return f"main.py may have one function with `@on_timer`, and has {handler_count}; branch on `timer.name`"
        # A message may have an integer of any length.
        sys.set_int_max_str_digits(_NO_LIMIT)
        self._settings = self._settings_json.parse(settings)
        redirect_output(self._log)
        return None

    def process(self, messages: Any) -> Any:
        function = declared_functions["stream"][0]
        return self._handle_each(_split_batch(messages), lambda text, cx: _process(function, cx._json.parse(text), cx))

    def fire(self, timers: list[Any]) -> Any:
        function = declared_functions["on_timer"][0]
        return self._handle_each(timers, lambda fired, cx: _process(function, read_timer(fired, cx._json), cx))

    def reduce(self, commands: Any, states: Any) -> Any:
        function = declared_functions["reducer"][0]

        def reduce_one(texts: tuple[bytes, bytes], cx: Context) -> None:
            command, state = map(cx._json.parse, texts)
            _reduce(function, command, state, cx)

        return self._handle_each(zip(_split_batch(commands), _split_batch(states), strict=True), reduce_one)

    def _handle_each(self, inputs: Iterable[_Input], handle: Callable[[_Input, Context], None]) -> Any:
        """Returns the call's `results`. An input that fails does not stop the others."""
        host = self._host
        call = Call(host, self._settings)

        for index, each in enumerate(inputs):
            self._current_input = index
            cx = Context(call, index, ExactJson(self._settings_json))
            try:
                handle(each, cx)
            except BaseException as error:
                # That includes `SystemExit`, which would otherwise trap.
                host.outputs.fail(index, describe(error))
            cx._call = ENDED

        self._current_input = None
        finish_lines()
        return host.types.Results(_join_batch(host, call.values), call.inputs)

    def _log(self, level: Level, text: str) -> None:
        log(self._host, self._current_input, level, text, {})


def _process(function: Callable[..., Any], message: Any, cx: Context) -> None:
    result = function(message, cx)
    # A returned output would be lost, and the message would seem filtered.
    if result is not None:
        _check_has_run(result)
        raise TypeError("a stream's function returns nothing; give each output to `cx.emit`")


def _reduce(function: Callable[..., Any], command: Any, state: Any, cx: Context) -> None:
    try:
        output = function(command, state, cx)
    except Reject as rejection:
        output = {"_error": True, "errors": rejection.errors}
    if output is None:
        return
    if not isinstance(output, dict):
        _check_has_run(output)
    cx.emit(output)


def _check_has_run(result: object) -> None:
    """Calling an async function or a generator function runs none of its code."""
    if inspect.iscoroutine(result):
        # This spares the log a warning that it was never awaited.
        result.close()
    if inspect.iscoroutine(result) or inspect.isasyncgen(result):
        raise TypeError("a part's function cannot be async, since a guest has no event loop; use a plain `def`")
    if inspect.isgenerator(result):
        raise TypeError(
            "a part's function cannot be a generator; in place of `yield`, "
            "a stream calls `cx.emit` and a reducer returns its state"
        )


def _split_batch(batch: Any) -> list[bytes]:
    text = batch.text
    return [text[start:end] for start, end in pairwise([0, *batch.ends])]


def _join_batch(host: Any, values: list[bytes]) -> Any:
    ends = list(accumulate(map(len, values)))
    return host.types.Batch(b"".join(values), ends)
