"""Keeps random numbers from being built into a component.

The top level of a module runs once, at the build, so what is random there would be the same after every start. A
generator that is made there without a seed therefore gets one at each start, and a number that the author's code draws
there fails the build.
"""

import datetime
import os
import random
import sys
import time
from collections.abc import Callable
from types import CodeType, FrameType
from typing import Any, NamedTuple


class _SourceLine(NamedTuple):
    """A line in a function, or at a module's top level."""

    code: CodeType
    number: int

    @classmethod
    def of(cls, frame: FrameType) -> "_SourceLine":
        return cls(frame.f_code, frame.f_lineno)


class RandomnessGuard:
    """Watches the import of the author's modules, which are in `source_folder`, with a profiler's hook."""

    def __init__(self, source_folder: str) -> None:
        # With a separator at its end, it is a prefix of only the paths in that folder.
        self._source_folder = os.path.join(source_folder, "")
        # The functions of `random` are methods of one generator.
        shared_generator = random.seed.__self__  # type: ignore[attr-defined]
        self._unseeded: dict[int, random.Random] = {id(shared_generator): shared_generator}
        """The generators that have no fixed seed, by their ids."""
        self._last_clock_read: _SourceLine | None = None
        self._first_draw: str | None = None
        """The `file:line` where the author's code first drew a number that would be built in."""
        self.drawing_libraries: list[str] = []
        """For each such number that a library drew, the file whose top level was running."""

    def watch_import(self, import_main: Callable[[], object]) -> None:
        """Calls `import_main`, and raises an error if the author's code draws a random number meanwhile."""
        sys.setprofile(self._on_profile_event)
        try:
            import_main()
        finally:
            sys.setprofile(None)
        if self._first_draw is not None:
            raise RuntimeError(
                f"{self._first_draw} draws a random number that would be the same after every start; "
                "draw it in the part's function, or give the generator a fixed seed"
            )

    def reseed(self) -> None:
        """Gives each generator without a fixed seed a new one."""
        for generator in self._unseeded.values():
            random.Random.seed(generator)

    def _on_profile_event(self, frame: FrameType, event: str, function: Any) -> None:
        # For "call", `frame` is the Python function that begins. For "c_call", it is the caller of `function`.
        if event == "call" and frame.f_code in (random.Random.seed.__code__, random.Random.setstate.__code__):
            self._note_seeding(frame)
        elif event == "c_call" and _reads_clock(function):
            self._last_clock_read = _SourceLine.of(frame)
        elif event == "c_call" and self._draws_unseeded(function):
            self._note_draw(frame)

    def _note_seeding(self, frame: FrameType) -> None:
        """`frame` is that of `Random.seed(self, a)` or `Random.setstate(self, state)`."""
        generator = frame.f_locals["self"]
        has_no_seed = "a" in frame.f_locals and frame.f_locals["a"] is None
        # A seed counts as the time if its line has just read the clock, as in `Random(time.time())`.
        caller = _first_caller_outside_module(frame)
        is_seeded_from_clock = caller is not None and _SourceLine.of(caller) == self._last_clock_read

        if has_no_seed or is_seeded_from_clock:
            self._unseeded[id(generator)] = generator
        else:
            self._unseeded.pop(id(generator), None)

    def _draws_unseeded(self, function: Any) -> bool:
        if function is os.urandom:
            return True
        generator = getattr(function, "__self__", None)
        return id(generator) in self._unseeded and function.__name__ in ("random", "getrandbits")

    def _note_draw(self, frame: FrameType) -> None:
        module = _innermost_top_level(frame)
        if module is None or self._first_draw is not None:
            return
        # Libraries draw keys of their own, as `multiprocessing` does, which the author cannot change.
        path = module.f_code.co_filename
        if path.startswith(self._source_folder):
            self._first_draw = f"{path.removeprefix(self._source_folder)}:{module.f_lineno}"
        else:
            self.drawing_libraries.append(path)


def _reads_clock(function: Any) -> bool:
    if function in (time.time, time.time_ns):
        return True
    owner = getattr(function, "__self__", None)
    is_date_class = owner is datetime.datetime or owner is datetime.date
    return is_date_class and function.__name__ in ("now", "utcnow", "today")


def _innermost_top_level(frame: FrameType | None) -> FrameType | None:
    """Returns the frame of the innermost module whose top level is running."""
    while frame is not None and frame.f_code.co_name != "<module>":
        frame = frame.f_back
    return frame


def _first_caller_outside_module(frame: FrameType) -> FrameType | None:
    caller = frame.f_back
    while caller is not None and caller.f_globals is frame.f_globals:
        caller = caller.f_back
    return caller
