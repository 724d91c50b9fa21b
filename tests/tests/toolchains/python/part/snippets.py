"""Runs a snippet, in a guest or on CPython. As a script, it reads one from each line and prints the results."""

import ast
import builtins
import importlib
import json
import sys
from typing import Any


class ImportingBuiltins(dict[str, Any]):
    """Takes any unknown name for a module, so that only the message says what is imported."""

    def __missing__(self, name: str) -> Any:
        return importlib.import_module(name)


def evaluate(code: str, names: dict[str, Any]) -> str:
    """Returns the `repr` of the last statement, which must be an expression."""
    names |= {"__builtins__": ImportingBuiltins(vars(builtins)), "__file__": __file__, "raised": raised}
    *statements, last = ast.parse(code).body
    assert isinstance(last, ast.Expr)
    exec(compile(ast.Module(statements, []), __file__, "exec"), names)
    return repr(eval(compile(ast.Expression(last.value), __file__, "eval"), names))


def raised(function: Any, *arguments: object) -> str:
    try:
        function(*arguments)
    except Exception as error:
        return type(error).__name__
    raise AssertionError("nothing was raised")


if __name__ == "__main__":
    for line in sys.stdin.read().splitlines():
        print(json.dumps({"code": line, "result": evaluate(line, {})}))
