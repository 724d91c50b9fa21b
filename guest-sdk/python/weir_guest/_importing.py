"""Imports the part at the build, with all that its functions would import, so that no message pays for that."""

import ast
import importlib
import importlib.util
import os
import sys
from collections.abc import Iterable, Iterator
from types import ModuleType

from weir_guest._absences import explain_native_code
from weir_guest._layout import PACKAGES, PART, is_within
from weir_guest._randomness import RandomnessGuard


def import_part(randomness: RandomnessGuard, listed_packages: Iterable[str]) -> None:
    """`listed_packages` are the top modules of the packages in `requirements.txt`."""
    _check_module_names()
    randomness.watch_import(lambda: importlib.import_module("main"))

    for name in listed_packages:
        _refuse_native_code(_import_early(name, randomness))

    scanned: set[str] = set()
    while pending := _modules_within(PART) - scanned:
        scanned |= pending
        for own_module in sorted(pending):
            for name, is_in_try in _imports_in_functions(sys.modules[own_module]):
                error = _import_early(name, randomness)
                if not is_in_try:
                    _refuse_native_code(error)


def _refuse_native_code(error: BaseException | None) -> None:
    """Any other error comes again if a message gets as far as the import."""
    if error is not None and explain_native_code(error) is not None:
        raise error


def _check_module_names() -> None:
    """An `import` of such a name would get the standard library's module, where CPython gives the author's."""
    for file in os.listdir(PART):
        name = file.removesuffix(".py")
        is_module = name != file or os.path.isfile(f"{PART}/{name}/__init__.py")
        if is_module and name in sys.modules and name in sys.stdlib_module_names:
            raise ImportError(f"{file} has the name of a module of the standard library that weir uses; rename it")


def _import_early(name: str, randomness: RandomnessGuard) -> BaseException | None:
    """Returns the error if the import fails. A package that draws a random number is left for each guest to import."""
    earlier_modules = _modules_within(PART, PACKAGES)
    randomness.drawing_libraries.clear()
    errors: list[BaseException] = []

    def try_import() -> None:
        try:
            importlib.import_module(name)
        except (Exception, SystemExit) as error:
            errors.append(error)

    randomness.watch_import(try_import)
    if any(is_within(PACKAGES, file) for file in randomness.drawing_libraries):
        for new_module in _modules_within(PART, PACKAGES) - earlier_modules:
            _forget(new_module)
    return errors[0] if errors else None


def _forget(name: str) -> None:
    module = sys.modules.pop(name)
    parent_name, _, attribute = name.rpartition(".")
    parent = sys.modules.get(parent_name)
    if parent is not None and vars(parent).get(attribute) is module:
        delattr(parent, attribute)


def _modules_within(*folders: str) -> set[str]:
    names = set()
    for name, module in list(sys.modules.items()):
        # `getattr` could make a lazy module import something.
        file = vars(module).get("__file__") if isinstance(module, ModuleType) else None
        if isinstance(file, str) and any(is_within(folder, file) for folder in folders):
            names.add(name)
    return names


def _imports_in_functions(module: ModuleType) -> Iterator[tuple[str, bool]]:
    """Yields each name, and whether its import is inside a `try`."""
    with open(str(module.__file__), "rb") as file:
        tree = ast.parse(file.read())
    in_try = set(_nodes_within(tree, ast.Try))
    for node in _nodes_within(tree, ast.FunctionDef):
        for name in _imported_names(node, module.__package__):
            yield name, node in in_try


def _nodes_within(tree: ast.AST, kind: type[ast.AST]) -> Iterator[ast.AST]:
    for outer in ast.walk(tree):
        if isinstance(outer, kind):
            yield from ast.walk(outer)


def _imported_names(node: ast.AST, package: str | None) -> list[str]:
    """The names after `from X import` are included, since they may be modules."""
    if isinstance(node, ast.Import):
        return [alias.name for alias in node.names]
    if not isinstance(node, ast.ImportFrom):
        return []
    try:
        parent = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
    except ImportError:
        return []
    return [f"{parent}.{alias.name}" for alias in node.names]
