"""Reads the build's files into memory, compressed, so that the snapshot contains them.

Modules are compiled now, because compiling one while a message waits would take many times longer than loading it.
"""

import importlib.util
import marshal
import os
import warnings
import zlib
from collections.abc import Collection, Iterator

LEFT_OUT_MODULES = ("antigravity", "curses", "ensurepip", "idlelib", "tkinter", "turtle", "turtledemo", "venv")
"""These parts of the standard library need a screen or install programs."""
_LEFT_OUT_OF_LIBRARY = (*LEFT_OUT_MODULES, "pydoc_data", "site-packages", "config-3")

# PEP 552: the flags say that the bytecode is not checked against its source, so the hash after them may be zero.
_BYTECODE_HEADER = importlib.util.MAGIC_NUMBER + (1).to_bytes(4, "little") + bytes(8)

Packed = dict[str, bytes]
"""The compressed contents of files, by their absolute paths."""


def pack_library(folder: str) -> Packed:
    """Packs only the bytecode of a folder's modules. The standard library's sources would double its size."""
    packed = {}
    for path in _list_files(folder, _LEFT_OUT_OF_LIBRARY):
        if path.endswith(".py"):
            packed[path + "c"] = zlib.compress(_compile(_read(path), path))
    return packed


def pack_folder(folder: str, guest_folder: str) -> Packed:
    """Packs every file of `folder`, and each module's bytecode, as the contents of `guest_folder`."""
    packed = {}
    for path in _list_files(folder):
        guest_path = guest_folder + path.removeprefix(folder)
        content = _read(path)
        packed[guest_path] = zlib.compress(content)
        if not path.endswith(".py"):
            continue
        try:
            bytecode = _compile(content, guest_path)
        except SyntaxError:
            # It may be a template that nothing imports. An import reports the error.
            continue
        packed[importlib.util.cache_from_source(guest_path)] = zlib.compress(bytecode)
    return packed


def _list_files(folder: str, left_out: Collection[str] = ()) -> Iterator[str]:
    for name in sorted(os.listdir(folder)):
        path = f"{folder}/{name}"
        if name == "__pycache__" or name.partition(".")[0] in left_out:
            continue
        if os.path.isdir(path):
            yield from _list_files(path)
        else:
            yield path


def _read(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def _compile(source: bytes, path: str) -> bytes:
    # Most of these modules are never imported, so their warnings would only be noise.
    with warnings.catch_warnings(action="ignore"):
        return _BYTECODE_HEADER + marshal.dumps(compile(source, path, "exec", dont_inherit=True))
