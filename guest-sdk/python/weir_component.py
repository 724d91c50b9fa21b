"""The module that componentize-py is given. It loads the author's `main`, and exports it."""

import importlib
import os
import pkgutil
from typing import Any

from weir_guest._build import load_part
from weir_guest._run import Runner

# These two modules exist only while a component is built.
_host = importlib.import_module("wit_world.imports")
_Err = importlib.import_module("componentize_py_types").Err
# The SDK reaches the world's interfaces as attributes of their package.
for _interface in pkgutil.iter_modules(_host.__path__):
    importlib.import_module(f"wit_world.imports.{_interface.name}")

_randomness = load_part(stage="/1")
# componentize-py empties the environment after the build.
_own_variables = dict(os.environ)


class _Exports:
    """What `processor` and `reducer` share."""

    runner: Runner

    def start(self, settings: str) -> None:
        _randomness.reseed()
        os.environ.update(_own_variables)
        problem = self.runner.start(settings)
        if problem is not None:
            raise _Err(problem)


class Processor(_Exports):
    """The WIT's interface `processor`. componentize-py finds it by its name."""

    runner = Runner(_host, "stream")

    def process(self, messages: Any) -> Any:
        return self.runner.process(messages)


class TimerHandler:
    """The WIT's interface `timer-handler`, which only the world `timer-part` exports."""

    def fire(self, timers: list[Any]) -> Any:
        return Processor.runner.fire(timers)


class Reducer(_Exports):
    """The WIT's interface `reducer`."""

    runner = Runner(_host, "reducer")

    def reduce(self, commands: Any, states: Any) -> Any:
        return self.runner.reduce(commands, states)
