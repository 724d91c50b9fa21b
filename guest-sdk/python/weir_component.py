"""The module that componentize-py is given. It loads the author's `main`, and exports it."""

import importlib
import importlib.util
import os
import pkgutil
from typing import Any

from weir_guest._entropy import Entropy
from weir_guest._run import Runner

# These two exist only while a component is built.
_host = importlib.import_module("wit_world.imports")
_Err = importlib.import_module("componentize_py_types").Err
for _interface in pkgutil.iter_modules(_host.__path__):
    importlib.import_module(f"wit_world.imports.{_interface.name}")

_main = importlib.util.find_spec("main")
if _main is None or _main.origin is None:
    raise ModuleNotFoundError("there is no main.py")
_entropy = Entropy(os.path.dirname(_main.origin))
_entropy.load(lambda: importlib.import_module("main"))


class _Exports:
    runner: Runner

    def start(self, settings: str) -> None:
        _entropy.start()
        if (problem := self.runner.start(settings)) is not None:
            raise _Err(problem)


class Processor(_Exports):
    runner = Runner(_host, "stream")

    def process(self, messages: Any) -> Any:
        return self.runner.handle(messages)


class Reducer(_Exports):
    runner = Runner(_host, "reducer")

    def reduce(self, commands: Any, states: Any) -> Any:
        return self.runner.handle(commands, states)
