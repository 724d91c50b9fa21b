"""Builds a component. `weir build` runs this on the author's Python, with componentize-py on the path.

componentize-py gets a copy of just the files that belong in the component, so that nothing else can end up there.
"""

import argparse
import importlib
import importlib.metadata
import json
import os
import shutil
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path, PurePath

SDK = Path(__file__).parent
EXTENSION_SUFFIXES = (".so", ".pyd")
# Besides native code and caches, these are the scripts and the note in which pip writes the paths of this machine.
LEFT_OUT = shutil.ignore_patterns(
    "*.so", "*.so.*", "*.pyd", "*.dll", "*.dylib", "__pycache__", "direct_url.json", ".weir-installed"
)
BUILD_FILES = ("requirements.txt", "pyproject.toml")
"""These are for tools, and may name an index with its password."""
STATEFUL_WORLDS = {False: "stateful-part", True: "timer-part"}
"""By whether the part has a timer handler."""


def copy_part(source_folder: Path, files: list[str], destination: Path) -> None:
    packed = [name for name in files if name not in BUILD_FILES and (source_folder / name).is_file()]
    for name in packed:
        (destination / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source_folder / name, destination / name)
    if data_files := [name for name in packed if not name.endswith(".py")]:
        print(f"The component will contain these data files: {', '.join(data_files)}", file=sys.stderr)


def copy_packages(packages_folder: Path, destination: Path) -> None:
    shutil.copytree(packages_folder, destination, ignore=LEFT_OUT)
    shutil.rmtree(destination / "bin", ignore_errors=True)
    # `zoneinfo` reads its zones from this package. A part may list a version of its own.
    if not (destination / "tzdata").exists():
        zones = importlib.import_module("tzdata").__path__[0]
        shutil.copytree(zones, destination / "tzdata", ignore=LEFT_OUT)


def describe_packages(packages_folder: Path) -> dict[str, object]:
    """Finds the package of each native module, and the top modules of the packages that `requirements.txt` lists."""
    native: dict[str, str] = {}
    listed: set[str] = set()
    for package in importlib.metadata.distributions(path=[str(packages_folder)]):
        files = package.files or []
        extensions = [file for file in files if file.suffix in EXTENSION_SUFFIXES]
        native |= {module_name(file): package.name for file in extensions}
        if package.read_text("REQUESTED") is not None:
            # Beside modules in Python, a native one may be only a speed-up.
            listed |= top_modules(file for file in files if file.suffix == ".py") or top_modules(extensions)
    return {"native": native, "listed": sorted(listed)}


def top_modules(files: Iterable[PurePath]) -> set[str]:
    names = {module_name(file).partition(".")[0] for file in files}
    return {name for name in names if name.isidentifier() and not name.startswith("_")}


def module_name(file: PurePath) -> str:
    return ".".join([*file.parent.parts, file.name.partition(".")[0]])


def componentize(stage: Path, world: str, output: Path) -> None:
    # Without an environment, componentize-py would offer the guest every package on this machine.
    (stage / "environment/lib/site-packages").mkdir(parents=True, exist_ok=True)
    os.environ["VIRTUAL_ENV"] = str(stage / "environment")

    sys.argv = ["componentize-py", "--quiet", "--world", world, "--wit-path", str(SDK / "../../wit")]
    sys.argv += ["componentize", "weir_component", "--output", str(output)]
    # `weir_component` finds these two as /0 and /1.
    sys.argv += ["--python-path", str(SDK), "--python-path", str(stage)]
    importlib.import_module("componentize_py").script()


def componentize_stateful(stage: Path, output: Path) -> None:
    """Only a part with a timer handler is built for `timer-part`, since the host then keeps time for it.

    The world comes first, and only running the part's top level shows a handler. So a wrong guess costs a second build.
    """
    expects_handler = any(b"on_timer" in file.read_bytes() for file in (stage / "part").rglob("*.py") if file.is_file())
    componentize(stage, STATEFUL_WORLDS[expects_handler], output)
    has_handler = (stage / "has-timer-handler").exists()
    if has_handler != expects_handler:
        componentize(stage, STATEFUL_WORLDS[has_handler], output)


def print_if_written(file: Path) -> None:
    if file.exists():
        sys.stderr.write(file.read_text(encoding="utf-8"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("world")
    parser.add_argument("source_folder", type=Path)
    parser.add_argument("file_list", type=Path, help="a JSON list of the part's files, by their paths from its folder")
    parser.add_argument("packages_folder", type=Path)
    parser.add_argument("output", type=Path)
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        stage = Path(folder)
        copy_part(arguments.source_folder, json.loads(arguments.file_list.read_bytes()), stage / "part")
        copy_packages(arguments.packages_folder, stage / "packages")
        (stage / "packages.json").write_text(json.dumps(describe_packages(arguments.packages_folder)))
        try:
            if arguments.world == "stateful-part":
                componentize_stateful(stage, arguments.output)
            else:
                componentize(stage, arguments.world, arguments.output)
        except AssertionError:
            # This is how componentize-py fails. Its own report adds nothing to that of the guest.
            if not (stage / "failure.txt").exists():
                raise
            sys.exit(1)
        finally:
            print_if_written(stage / "printed.txt")
            print_if_written(stage / "failure.txt")


if __name__ == "__main__":
    main()
