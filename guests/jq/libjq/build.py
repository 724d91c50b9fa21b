"""Fetches jq's source, patches it, and compiles it for WASI. `build.py FOLDER` writes FOLDER/libjq.a."""

import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
RELEASE = "jq-1.8.2"

# weir.c includes the rest of jq.
JQ_FILES = ["bytecode", "jv_dtoa", "lexer", "locfile", "parser"]
DECNUMBER_FILES = ["decContext", "decNumber"]
ONIGURUMA_FILES = [
    *("regcomp", "regenc", "regerror", "regexec", "regparse", "regsyntax", "st", "ascii", "utf8", "unicode"),
    *("unicode_fold1_key", "unicode_fold2_key", "unicode_fold3_key", "unicode_unfold_key"),
]

# What `configure` would find, apart from the functions of math.h.
FEATURES = [
    *("ALLOCA_H", "ARC4RANDOM", "GETTIMEOFDAY", "GMTIME_R", "INTTYPES_H", "LIBONIG", "LOCALTIME_R", "STDINT_H"),
    *("STRFTIME", "STRPTIME", "SYS_TYPES_H", "TIMEGM", "__THREAD"),
]
DEFINES = ["_GNU_SOURCE", "_WASI_EMULATED_SIGNAL", "IEEE_8087", "USE_DECNUM", "SIZEOF_LONG=4", "SIZEOF_VOIDP=4"]

COMPILER_OPTIONS = [
    *("--target=wasm32-wasi", "-O2", "-g0", "-w"),
    # Zig turns assertions off when it optimises. One that fails must fail the message, as it would end jq.
    "-UNDEBUG",
    # Without `nontrapping_fptoint`, a double that is out of range becomes the integer that it does on x86-64.
    "-mcpu=generic-nontrapping_fptoint",
]


def pip(*arguments: str | Path) -> None:
    options = ["--quiet", "--no-deps", "--disable-pip-version-check"]
    environment = os.environ | {"PIP_ROOT_USER_ACTION": "ignore"}
    subprocess.run([sys.executable, "-m", "pip", *arguments, *options], env=environment, check=True)


def run_tool(folder: Path, module: str, *arguments: str | Path) -> None:
    """Runs one of the packages of tools.txt."""
    paths = {"PYTHONPATH": str(folder / "tools"), "ZIG_GLOBAL_CACHE_DIR": str(folder / "cache")}
    subprocess.run([sys.executable, "-m", module, *arguments], env=os.environ | paths, cwd=folder, check=True)


def fetch(folder: Path) -> Path:
    """Fetches the tools and the source, and returns the folder of the source."""
    pip("install", "--no-compile", "--requirement", HERE / "tools.txt", "--target", folder / "tools")
    pip("download", "--no-binary", "jq", "--requirement", HERE / "source.txt", "--dest", folder)
    shutil.unpack_archive(next(folder.glob("jq-*.tar.gz")), folder)
    shutil.unpack_archive(next(folder.glob(f"*/deps/{RELEASE}.tar.gz")), folder)
    return folder / RELEASE


def generate_files(source: Path) -> None:
    """Writes the two files that `configure` and `make` would."""
    builtins = (source / "src/builtin.jq").read_bytes()
    (source / "src/builtin.inc").write_text("".join(f"{byte}," for byte in builtins))

    math_features = re.findall(r"HAVE_(\w+)", (source / "src/libm.h").read_text())
    definitions = [f"#define HAVE_{feature} 1\n" for feature in FEATURES + math_features]
    (source / "config.h").write_text("".join(definitions))


def compile_file(folder: Path, source: Path, file: Path) -> Path:
    output = folder / f"{file.stem}.o"
    include_folders = [HERE, source, source / "src", source / "vendor", source / "vendor/oniguruma/src"]
    options = [*COMPILER_OPTIONS, "-include", "config.h"]
    options += [f"-I{path}" for path in include_folders]
    options += [f"-D{name}" for name in DEFINES]
    run_tool(folder, "ziglang", "cc", *options, "-c", file, "-o", output)
    return output


def build(output_folder: Path) -> None:
    # The compiler takes 380 MB, so it is not kept.
    folder = output_folder / "work"
    shutil.rmtree(folder, ignore_errors=True)

    source = fetch(folder)
    run_tool(folder, "patch_ng", "--strip=1", "--directory", source, HERE / "weir.patch")
    generate_files(source)

    files = [HERE / "weir.c"]
    files += [source / f"src/{name}.c" for name in JQ_FILES]
    files += [source / f"vendor/decNumber/{name}.c" for name in DECNUMBER_FILES]
    files += [source / f"vendor/oniguruma/src/{name}.c" for name in ONIGURUMA_FILES]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        objects = list(pool.map(lambda file: compile_file(folder, source, file), files))

    run_tool(folder, "ziglang", "ar", "rcs", "libjq.a", *objects)
    (folder / "libjq.a").replace(output_folder / "libjq.a")
    shutil.rmtree(folder)


if __name__ == "__main__":
    build(Path(sys.argv[1]).resolve())
