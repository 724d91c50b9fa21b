"""Checks the licence and the source of every crate, and of the packages that `weir build` fetches."""

import json
import re
import subprocess
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
CRATES_IO = "registry+https://github.com/rust-lang/crates.io-index"

# None of these asks more of a user than to keep a notice.
ALLOWED = {
    "0BSD",
    "Apache-2.0",
    "Apache-2.0 WITH LLVM-exception",
    "BSD-2-Clause",
    "BSD-3-Clause",
    "BSL-1.0",
    "BlueOak-1.0.0",
    "CC0-1.0",
    "CDLA-Permissive-2.0",
    "ISC",
    "MIT",
    "MIT-0",
    "NCSA",
    "Unicode-3.0",
    "Zlib",
}

# These state no licence in their metadata, so each version's is taken from its LICENSE file.
FROM_FILE = {
    "npm @bytecodealliance/componentize-js 0.19.3": "Apache-2.0",
    "npm @bytecodealliance/componentize-js 0.23.0": "Apache-2.0",
    "python componentize-py 0.25.1": "Apache-2.0 WITH LLVM-exception",
}


@dataclass
class Package:
    title: str
    licence: str | None
    # Why it may not be what its registry has under that name and version.
    doubt: str | None


def is_allowed(expression: str) -> bool:
    """Whether an SPDX expression can be met with allowed licences. Old crates write `/` for OR."""
    tokens = [token.strip() for token in re.split(r"([()]|\bAND\b|\bOR\b)", expression.replace("/", " OR "))]
    tokens = [token for token in reversed(tokens) if token]

    def take(token: str) -> bool:
        return tokens[-1:] == [token] and bool(tokens.pop())

    def either() -> bool:
        choices = [both()]
        while take("OR"):
            choices.append(both())
        return any(choices)

    def both() -> bool:
        terms = [term()]
        while take("AND"):
            terms.append(term())
        return all(terms)

    def term() -> bool:
        if take("("):
            inner = either()
            return take(")") and inner
        return bool(tokens) and tokens.pop() in ALLOWED

    return either() and not tokens


def crates(metadata: Any) -> Iterator[Package]:
    for crate in metadata["packages"]:
        if crate["id"] not in metadata["workspace_members"]:
            doubt = None if crate["source"] == CRATES_IO else f"it comes from {crate['source'] or 'a path'}"
            yield Package(f"crate {crate['name']} {crate['version']}", crate["license"], doubt)


def npm_packages(lock: Any) -> Iterator[Package]:
    for path, entry in lock["packages"].items():
        if not path:
            continue
        name = entry.get("name", path.rpartition("node_modules/")[2])
        doubt = None
        # The lock file names no address for what the user's own registry has.
        if "resolved" in entry:
            doubt = f"it comes from {entry['resolved']}"
        elif not entry.get("integrity", "").startswith("sha512-"):
            doubt = "it has no SHA-512"
        yield Package(f"npm {name} {entry.get('version')}", entry.get("license"), doubt)


def python_packages(report: Any) -> Iterator[Package]:
    for entry in report["install"]:
        metadata = entry["metadata"]
        licence = metadata.get("license_expression", metadata.get("license"))
        doubt = f"it comes from {entry['download_info']['url']}" if entry["is_direct"] else None
        yield Package(f"python {metadata['name']} {metadata['version']}", licence, doubt)


def unpinned(requirements: str) -> list[str]:
    """The lines that are not `name==version`. Any other could name a further index or an address."""
    lines = [line.partition("#")[0].strip() for line in requirements.splitlines()]
    return [line for line in lines if line and not re.fullmatch(r"\w[\w.-]*==[\w.]+", line)]


def faults(packages: Iterable[Package]) -> Iterator[str]:
    for package in packages:
        licence = package.licence or FROM_FILE.get(package.title)
        if licence is None:
            yield f"{package.title} states no licence; read its files, and add it to FROM_FILE"
        elif not is_allowed(licence):
            yield f"{package.title} is under {licence}, which is not allowed"
        if package.doubt:
            yield f"{package.title} is not pinned to its registry: {package.doubt}"


def output_of(*command: str | Path) -> Any:
    return json.loads(subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout)


def main() -> None:
    requirements = ROOT / "guest-sdk/python/requirements.txt"
    if lines := unpinned(requirements.read_text()):
        sys.exit(f"{requirements} may only have `name==version`, and has {lines}")
    resolve = ["install", "--dry-run", "--ignore-installed", "--quiet", "--disable-pip-version-check", "--report", "-"]
    packages = [
        *crates(output_of("cargo", "metadata", "--locked", "--all-features", "--format-version", "1")),
        *npm_packages(json.loads((ROOT / "guest-sdk/js/package-lock.json").read_text())),
        *python_packages(output_of(sys.executable, "-m", "pip", *resolve, "--requirement", requirements)),
    ]
    if found := list(faults(packages)):
        sys.exit("\n".join(found))
    print(f"{len(packages)} dependencies have an allowed licence and come from their registry.")


if __name__ == "__main__":
    main()
