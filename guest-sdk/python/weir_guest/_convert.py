"""Converts an author's values into those that the WIT's bindings take. They would trap on any other."""

INT64_LIMIT = 1 << 63


def to_bytes(value: bytes | str) -> bytes:
    return value.encode() if isinstance(value, str) else bytes(value)


def to_unsigned(number: int) -> int:
    if not isinstance(number, int) or not 0 <= number < INT64_LIMIT:
        raise ValueError(f"{number!r} is not a whole number from 0")
    return number


def to_valid_text(value: object) -> str:
    """Returns `str(value)`, with an escape in place of each lone surrogate, which UTF-8 cannot hold."""
    return str(value).encode(errors="backslashreplace").decode()
