"""How a module says which of its functions is the part."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from weir_guest._context import Context

Stream = TypeVar("Stream", bound=Callable[[Any, Context], None])
Reducer = TypeVar("Reducer", bound=Callable[[Any, Any, Context], Mapping[str, object] | None])

declared_functions: dict[str, list[Callable[..., Any]]] = {"stream": [], "reducer": []}
"""The functions that have been decorated, by the decorator's name."""


def stream(function: Stream) -> Stream:
    """Makes `function(message, cx)` the guest of a stream part. An exception fails the message."""
    declared_functions["stream"].append(function)
    return function


def reducer(function: Reducer) -> Reducer:
    """Makes `function(command, state, cx)` the reducer of an aggregate.

    It returns the new state, or `None` to leave it. A new instance's state has only `_id` and `_type`.
    """
    declared_functions["reducer"].append(function)
    return function


class Reject(Exception):
    """A reducer's refusal of a command. `errors` goes into the reply under that name."""

    def __init__(self, errors: object) -> None:
        super().__init__(errors)
        self.errors = errors
