"""Replaces parts of the standard library, whether a module is imported already or only later."""

import sys
from collections.abc import Callable, Mapping, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

Patch = Callable[[Any], object]
"""Makes a replacement from the original."""


def replace_everywhere(original: object, replacement: object) -> None:
    """Rebinds every module's name for `original`, as `open` is also `io.open` and `tokenize._builtin_open`."""
    for module in list(sys.modules.values()):
        names = [name for name, value in vars(module).items() if value is original]
        vars(module).update(dict.fromkeys(names, replacement))


def replace_on_import(replacements: Mapping[str, Mapping[str, Patch]]) -> None:
    """Replaces attributes, such as `Popen.__init__`, by their modules. It imports only the built-in modules."""
    for name, patches in replacements.items():
        if name in sys.builtin_module_names:
            __import__(name)
        if name in sys.modules:
            _set_attributes(sys.modules[name], patches)
    sys.meta_path.insert(0, _PatchingFinder(replacements))


def _set_attributes(module: ModuleType, patches: Mapping[str, Patch]) -> None:
    for path, patch in patches.items():
        class_name, _, name = path.rpartition(".")
        owner = getattr(module, class_name) if class_name else module
        setattr(owner, name, patch(getattr(owner, name, None)))


class _PatchingFinder:
    """Finds a module as usual, and has its loader set the attributes after running it."""

    def __init__(self, replacements: Mapping[str, Mapping[str, Patch]]) -> None:
        self._replacements = replacements

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path, target) if name in self._replacements else None
        if spec is None or spec.loader is None:
            return None
        loader: Any = spec.loader
        run_module: Callable[[ModuleType], None] = loader.exec_module

        def run_and_patch(module: ModuleType) -> None:
            run_module(module)
            _set_attributes(module, self._replacements[name])

        loader.exec_module = run_and_patch
        return spec
