"""Where a guest finds its files."""

PART = "/part"
"""The author's own files. It is also the current folder."""
PACKAGES = "/packages"
STANDARD_LIBRARY = "/python"
BINDINGS = ("/world", "/bundled")
"""The modules that componentize-py writes."""


def is_within(folder: str, path: str) -> bool:
    return path.startswith(folder + "/")
