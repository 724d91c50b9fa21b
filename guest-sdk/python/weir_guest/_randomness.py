"""The top of a module runs once, at the build, so what is random there would be built in.

A generator that is made there without a seed gets one at each start. A number that the author's
code draws there fails the build.
"""

import datetime
import os
import random
import sys
import time
from collections.abc import Callable
from types import CodeType, FrameType
from typing import Any

_Line = tuple[CodeType, int]


def _running_module(frame: FrameType | None) -> FrameType | None:
    """The innermost module whose top is running."""
    while frame is not None and frame.f_code.co_name != "<module>":
        frame = frame.f_back
    return frame


def _reads_clock(function: Any) -> bool:
    owner = getattr(function, "__self__", None)
    is_date = owner is datetime.datetime or owner is datetime.date
    return function in (time.time, time.time_ns) or (is_date and function.__name__ in ("now", "utcnow", "today"))


class Entropy:
    def __init__(self, folder: str) -> None:
        """`folder` has the author's modules."""
        self._folder = os.path.join(folder, "")
        # The functions of `random` are methods of one generator.
        shared = random.seed.__self__  # type: ignore[attr-defined]
        self._unseeded: dict[int, random.Random] = {id(shared): shared}
        self._clock_read_at: _Line | None = None
        self._drawn_at: str | None = None

    def load(self, import_main: Callable[[], object]) -> None:
        sys.setprofile(self._observe)
        try:
            import_main()
        finally:
            sys.setprofile(None)
        if self._drawn_at is not None:
            raise RuntimeError(
                f"{self._drawn_at} draws a random number that would be the same after every start; "
                "draw it in the part's function, or give the generator a fixed seed"
            )

    def start(self) -> None:
        for generator in self._unseeded.values():
            random.Random.seed(generator)

    def _observe(self, frame: FrameType, event: str, function: Any) -> None:
        if event == "call" and frame.f_code in (random.Random.seed.__code__, random.Random.setstate.__code__):
            self._note_seed(frame)
        elif event == "c_call" and _reads_clock(function):
            self._clock_read_at = (frame.f_code, frame.f_lineno)
        elif event == "c_call" and self._draws(function):
            module = _running_module(frame)
            # Libraries draw keys of their own, as `multiprocessing` does, which the author cannot change.
            if module is not None and module.f_code.co_filename.startswith(self._folder) and self._drawn_at is None:
                self._drawn_at = f"{module.f_code.co_filename.removeprefix(self._folder)}:{module.f_lineno}"

    def _note_seed(self, frame: FrameType) -> None:
        generator = frame.f_locals["self"]
        caller = frame.f_back
        while caller is not None and caller.f_globals is frame.f_globals:
            caller = caller.f_back
        is_from_clock = caller is not None and (caller.f_code, caller.f_lineno) == self._clock_read_at
        if is_from_clock or ("a" in frame.f_locals and frame.f_locals["a"] is None):
            self._unseeded[id(generator)] = generator
        else:
            self._unseeded.pop(id(generator), None)

    def _draws(self, function: Any) -> bool:
        is_unseeded = id(getattr(function, "__self__", None)) in self._unseeded
        return function is os.urandom or (is_unseeded and function.__name__ in ("random", "getrandbits"))
