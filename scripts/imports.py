"""Checks that every Rust file says what it is for, and that imports between files run one way.

A file imports the file that defines what it names. A re-export only forwards the name, so it is not an import.
"""

import graphlib
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CRATES = [
    "host/src",
    "guest-sdk/rust/src",
    "guests/converter/src",
    "guests/jq/src",
    "guests/jq/part/src",
    "guests/pipeline/src",
    "guests/pipeline/part/src",
    "tests/src",
]

# A module's path below its crate, such as ("kafka", "ffi").
ModulePath = tuple[str, ...]

LITERAL_OR_COMMENT = re.compile(r"""//[^\n]*|\br(#*)".*?"\1|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])'""", re.DOTALL)
INLINE_TESTS = re.compile(r"^#\[cfg\(test\)\]\n(?:pub\S* )?mod \w+ \{.*?^\}", re.DOTALL | re.MULTILINE)
USE = re.compile(r"(\bpub(?:\([^)]*\))? )?\buse ([^;]+);")
QUALIFIED_NAME = re.compile(r"(?<![\w:$])\w+(?:::\w+)+")


@dataclass
class Module:
    file: Path
    # What each `use` brings into scope, by its name there.
    bindings: dict[str, list[str]]
    # The paths that the module's own code depends on.
    mentions: list[list[str]]


def expand(tree: str) -> Iterator[str]:
    """Turns `a::{b, c::{d}}` into `a::b` and `a::c::d`."""
    prefixes = [""]
    pending = ""
    for token in re.findall(r"[{},]|[^{},]+", tree + ","):
        if token == "{":
            prefixes.append(prefixes[-1] + pending)
        elif token in ",}" and pending:
            yield (prefixes[-1] + pending).removesuffix("::self")
        if token == "}":
            prefixes.pop()
        pending = "" if token in "{}," else token.strip()


def parse(file: Path) -> Module:
    code = INLINE_TESTS.sub("", LITERAL_OR_COMMENT.sub("", file.read_text()))
    body = USE.sub("", code)
    words = set(re.findall(r"\w+", body))
    module = Module(file, {}, [name.split("::") for name in QUALIFIED_NAME.findall(body)])
    for visibility, tree in USE.findall(code):
        for entry in expand(tree):
            target, _, alias = entry.partition(" as ")
            path = target.split("::")
            name = alias or path[-1]
            module.bindings[name] = path
            is_only_forwarded = visibility and name not in words
            if not is_only_forwarded:
                module.mentions.append(path)
    return module


def read_crate(folder: Path) -> dict[ModulePath, Module]:
    modules = {}
    for file in sorted(folder.rglob("*.rs")):
        path = file.relative_to(folder).with_suffix("").parts
        if path != ("main",):
            modules[path[:-1] if path[-1] in ("mod", "lib") else path] = parse(file)
    return modules


def find_definition(modules: dict[ModulePath, Module], at: ModulePath, path: list[str]) -> ModulePath | None:
    """Follows a path from the module `at`. Gives None if it leaves the crate, or names only a module."""
    for index, name in enumerate(path):
        bound = modules[at].bindings.get(name)
        if name == "crate":
            at = ()
        elif name == "super":
            at = at[:-1]
        elif (*at, name) in modules and (bound is None or index + 1 < len(path)):
            at = (*at, name)
        elif bound is not None and bound != path[index : index + len(bound)]:
            return find_definition(modules, at, bound + path[index + 1 :])
        elif name != "self":
            return at if index > 0 else None
    return None


def find_cycle(modules: dict[ModulePath, Module]) -> list[Path]:
    """Gives files of which each imports the next, or nothing."""
    imports: dict[ModulePath, set[ModulePath]] = {}
    for at, module in modules.items():
        definitions = (find_definition(modules, at, path) for path in module.mentions)
        imports[at] = {found for found in definitions if found is not None and found != at}
    try:
        graphlib.TopologicalSorter(imports).prepare()
    except graphlib.CycleError as error:
        return [modules[at].file for at in reversed(error.args[1])]
    return []


def find_problems(folder: Path) -> list[str]:
    problems = []
    for file in sorted(folder.rglob("*.rs")):
        if not file.read_text().startswith("//!"):
            problems.append(f"{file} does not start with a `//!` that says what it is for")
    cycle = find_cycle(read_crate(folder))
    if cycle:
        problems.append("imports go in a circle; move the shared item down: " + " -> ".join(map(str, cycle)))
    return problems


if __name__ == "__main__":
    problems = [problem for crate in CRATES for problem in find_problems(ROOT / crate)]
    sys.exit("\n".join(problems) or None)
