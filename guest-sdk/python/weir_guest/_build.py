"""What happens inside the guest during the build, before componentize-py takes its snapshot."""

import gc
import json
import sys

from weir_guest import _absences, _refusals, _strftime
from weir_guest._failure import describe_at_length
from weir_guest._files import PackedFiles
from weir_guest._importing import import_part
from weir_guest._layout import BINDINGS, PACKAGES, PART, STANDARD_LIBRARY
from weir_guest._logging import finish_lines, redirect_streams
from weir_guest._packing import pack_folder, pack_library
from weir_guest._parts import declared_functions
from weir_guest._randomness import RandomnessGuard


def load_part(stage: str) -> RandomnessGuard:
    """Imports the author's `main`. `stage` is the folder that `build.py` has filled, and in which it finds reports."""
    real_open = open
    with open(f"{stage}/packages.json", "rb") as file:
        packages = json.load(file)
    _absences.native_modules.update(packages["native"])

    # The top level gets the same sandbox as a message, so nothing works at the build and then breaks.
    _use_packed_files(stage)
    _refusals.install()
    _strftime.install()

    randomness = RandomnessGuard(PART)
    with real_open(f"{stage}/printed.txt", "w", errors="backslashreplace") as printed:
        redirect_streams(lambda level, line: print(line, file=printed))
        try:
            import_part(randomness, packages["listed"])
        except BaseException as error:
            with real_open(f"{stage}/failure.txt", "w") as failure:
                failure.write(describe_at_length(error))
            raise
        finally:
            finish_lines()

    if declared_functions["on_timer"]:
        real_open(f"{stage}/has-timer-handler", "w").close()

    # A collection writes to every object that it visits, which would cost each guest instance a copy of those pages.
    gc.collect()
    gc.freeze()
    return randomness


def _use_packed_files(stage: str) -> None:
    files = pack_folder(f"{stage}/part", PART) | pack_folder(f"{stage}/packages", PACKAGES)
    for folder in (STANDARD_LIBRARY, *BINDINGS):
        files |= pack_library(folder)
    PackedFiles(files).install()

    sys.path[:] = [PART, STANDARD_LIBRARY, PACKAGES, *BINDINGS]
    sys.path_importer_cache.clear()
    sys.dont_write_bytecode = True
