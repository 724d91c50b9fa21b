"""A read-only file system in memory, in place of the few functions through which Python reaches files.

The import system, `pathlib`, `importlib.resources` and the rest then work as they are.
"""

import errno
import io
import os
import stat
import zlib
from collections.abc import Iterator
from importlib.machinery import SourcelessFileLoader
from typing import Any, Self

from weir_guest._layout import PART
from weir_guest._packing import Packed
from weir_guest._patching import replace_everywhere
from weir_guest._refusals import NO_WRITING, SandboxError

_NO_SUCH_FILE = (
    "No such file or directory; a guest can read only its packages and the files in the part's folder, "
    "without hidden ones, so put the file there or its content in `settings`"
)

AnyPath = str | bytes | os.PathLike[str]


class PackedFiles:
    """Its public methods take the arguments of the functions that they replace."""

    def __init__(self, files: Packed) -> None:
        self._files = files
        self._folders: dict[str, list[str]] = {"/": []}
        self._current_folder = PART
        self._real_open = open
        for path in files:
            self._add_to_folder(path)

    def install(self) -> None:
        replace_everywhere(open, self.open)
        replace_everywhere(os.lstat, self.stat)
        for name in ("stat", "access", "listdir", "scandir", "getcwd", "chdir"):
            replace_everywhere(getattr(os, name), getattr(self, name))
        # This loader goes past `open`, to the class `io.FileIO`.
        SourcelessFileLoader.get_data = self._read  # type: ignore[assignment]

    def open(
        self,
        file: AnyPath | int,
        mode: str = "r",
        buffering: int = -1,
        encoding: str | None = None,
        errors: str | None = None,
        newline: str | None = None,
        closefd: bool = True,
        opener: Any = None,
    ) -> Any:
        if isinstance(file, int):
            return self._real_open(file, mode, buffering, encoding, errors, newline, closefd, opener)
        binary = self._open_binary(file, is_for_writing=not set(mode).isdisjoint("wax+"))
        if "b" in mode:
            return binary
        text: Any = io.TextIOWrapper(binary, encoding or "utf-8", errors, newline)
        text.mode = mode
        return text

    def stat(self, path: AnyPath, *, dir_fd: None = None, follow_symlinks: bool = True) -> os.stat_result:
        found = self._find(path)
        if found in self._folders:
            mode, size = stat.S_IFDIR | 0o555, 0
        else:
            mode, size = stat.S_IFREG | 0o444, len(self._read(found))
        times = {f"st_{kind}time{unit}": 0 for kind in "amc" for unit in ("", "_ns")}
        # `os.path.samefile` compares the inodes.
        inode = zlib.crc32(os.fsencode(found))
        return os.stat_result((mode, inode, 0, 1, 0, 0, size, 0, 0, 0), times)

    def access(self, path: AnyPath, mode: int, **options: object) -> bool:
        return os.path.exists(path) and not mode & os.W_OK

    def listdir(self, path: AnyPath | None = None) -> list[Any]:
        names = self._folders[self._find_folder("." if path is None else path)]
        return [os.fsencode(name) if isinstance(path, bytes) else name for name in names]

    def scandir(self, path: AnyPath | None = None) -> "_Entries":
        folder = "." if path is None else os.fspath(path)
        return _Entries([_Entry(folder, name) for name in self.listdir(folder)])

    def getcwd(self) -> str:
        return self._current_folder

    def chdir(self, path: AnyPath) -> None:
        self._current_folder = self._find_folder(path)

    def _add_to_folder(self, path: str) -> None:
        folder, name = os.path.split(path)
        if folder not in self._folders:
            self._folders[folder] = []
            self._add_to_folder(folder)
        # Bytecode is there for the import system, which needs no listing of it.
        if name != "__pycache__":
            self._folders[folder].append(name)

    def _open_binary(self, path: AnyPath, is_for_writing: bool) -> Any:
        if path == os.devnull:
            return _Discarded()
        if is_for_writing:
            raise SandboxError(f"`open({os.fspath(path)!r})`: {NO_WRITING}")
        content: Any = io.BytesIO(self._read(path))
        content.name, content.mode = os.fspath(path), "rb"
        return io.BufferedReader(content)

    def _read(self, path: AnyPath) -> bytes:
        found = self._find(path)
        if found in self._folders:
            raise _os_error(errno.EISDIR, path)
        return zlib.decompress(self._files[found])

    def _find(self, path: AnyPath) -> str:
        """Returns the absolute path of a file or a folder that exists."""
        name = os.fsdecode(path)
        absolute = os.path.normpath(os.path.join(self._current_folder, name))
        if not name or (absolute not in self._files and absolute not in self._folders):
            raise FileNotFoundError(errno.ENOENT, _NO_SUCH_FILE, os.fspath(path))
        return absolute

    def _find_folder(self, path: AnyPath) -> str:
        found = self._find(path)
        if found not in self._folders:
            raise _os_error(errno.ENOTDIR, path)
        return found


def _os_error(number: int, path: AnyPath) -> OSError:
    return OSError(number, os.strerror(number), os.fspath(path))


class _Discarded(io.BytesIO):
    """What `os.devnull` opens as."""

    def write(self, data: Any) -> int:
        return len(data)


class _Entry:
    """An `os.DirEntry`, which Python code cannot make."""

    def __init__(self, folder: Any, name: Any) -> None:
        self.name = name
        self.path = os.path.join(folder, name)

    def __fspath__(self) -> Any:
        return self.path

    def is_dir(self, *, follow_symlinks: bool = True) -> bool:
        return os.path.isdir(self.path)

    def is_file(self, *, follow_symlinks: bool = True) -> bool:
        return os.path.isfile(self.path)

    def is_symlink(self) -> bool:
        return False

    is_junction = is_symlink

    def stat(self, *, follow_symlinks: bool = True) -> os.stat_result:
        return os.stat(self.path)


class _Entries(Iterator[_Entry]):
    """What `os.scandir` returns: an iterator that is also a context manager."""

    def __init__(self, entries: list[_Entry]) -> None:
        self._remaining = iter(entries)

    def __next__(self) -> _Entry:
        return next(self._remaining)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._remaining = iter([])
