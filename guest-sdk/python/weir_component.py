"""The module that componentize-py is given. It loads the author's `main`, and exports it."""

import importlib
import importlib.util
import os
import pkgutil
from typing import Any

from weir_guest._randomness import RandomnessGuard
from weir_guest._run import Runner

# These two modules exist only while a component is built.
_host = importlib.import_module("wit_world.imports")
_Err = importlib.import_module("componentize_py_types").Err
# A guest has no files to load a module from later, so all of the world's interfaces are imported now.
for _interface in pkgutil.iter_modules(_host.__path__):
    importlib.import_module(f"wit_world.imports.{_interface.name}")

_main = importlib.util.find_spec("main")
if _main is None or _main.origin is None:
    raise ModuleNotFoundError("there is no main.py")
_randomness = RandomnessGuard(os.path.dirname(_main.origin))
_randomness.watch_import(lambda: importlib.import_module("main"))


class _Exports:
    """What the two exported interfaces share."""

    runner: Runner

    def start(self, settings: str) -> None:
        _randomness.reseed()
        problem = self.runner.start(settings)
        if problem is not None:
            raise _Err(problem)


class Processor(_Exports):
    """The WIT's interface `processor`. componentize-py finds it by its name."""

    runner = Runner(_host, "stream")

    def process(self, messages: Any) -> Any:
        return self.runner.handle_batch(messages)


class Reducer(_Exports):
    """The WIT's interface `reducer`."""

    runner = Runner(_host, "reducer")

    def reduce(self, commands: Any, states: Any) -> Any:
        return self.runner.handle_batch(commands, states)
