"""How a module says which of its functions is the part."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from weir_guest._context import Context
from weir_guest._timers import Timer

Stream = TypeVar("Stream", bound=Callable[[Any, Context], None])
Reducer = TypeVar("Reducer", bound=Callable[[Any, Any, Context], Mapping[str, object] | None])
TimerHandler = TypeVar("TimerHandler", bound=Callable[[Timer, Context], None])

declared_functions: dict[str, list[Callable[..., Any]]] = {"stream": [], "reducer": [], "on_timer": []}
"""The functions that have been decorated, by the decorator's name."""


def stream(function: Stream) -> Stream:
    """Makes `function(message, cx)` the guest of a stream part. An exception fails the message.

    With `tombstones: deliver` in the manifest, a tombstone is the message `None`.
    """
    declared_functions["stream"].append(function)
    return function


def on_timer(function: TimerHandler) -> TimerHandler:
    """Makes `function(timer, cx)` handle a stateful stream's timers. It may do all that the stream's function may."""
    declared_functions["on_timer"].append(function)
    return function


def reducer(function: Reducer) -> Reducer:
    """Makes `function(command, state, cx)` the reducer of an aggregate or a window. A window gives it messages.

    It returns the new state, or `None` to leave it. A new aggregate instance's state has only `_id` and `_type`, and a
    new window's is `{}`.
    """
    declared_functions["reducer"].append(function)
    return function


class Reject(Exception):
    """A reducer's refusal of a command. `errors` goes into the reply under that name."""

    def __init__(self, errors: object) -> None:
        super().__init__(errors)
        self.errors = errors
