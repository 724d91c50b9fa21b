"""`time.strftime` as it is with Linux's usual C library. `datetime` formats through it too.

The guest's C library lacks directives such as `%k` and `%^b`, and then returns an empty text for the whole format.
"""

import re
import time
from typing import Any

from weir_guest._patching import replace_everywhere

_SHARED_LETTERS = "aAbBcdDeFgGhHIjmMnprRStTuUVwWxXyY%"
_SHARED_FORMAT = re.compile(f"(?:[^%]|%[{_SHARED_LETTERS}])*")
_DIRECTIVE = re.compile(r"%(?P<flags>[-_0^#]*)(?P<width>\d*)[EO]?(?P<letter>.?)", re.DOTALL)
_NUMBER_LETTERS = "CdegGHIjklmMsSuUVwWyY"
_SPACE_PADDED = {"e": "%d", "k": "%H", "l": "%I"}


def install() -> None:
    formatter = _Formatter()
    replace_everywhere(time.strftime, formatter.strftime)
    replace_everywhere(time.gmtime, formatter.gmtime)


class _Formatter:
    """A bound method, like a built-in function, can be stored in a class and called without a `self`."""

    _library = staticmethod(time.strftime)
    _library_gmtime = staticmethod(time.gmtime)

    def gmtime(self, seconds: float | None = None, /) -> time.struct_time:
        """Linux calls the zone GMT, which is what `%Z` must give in an HTTP date."""
        return time.struct_time(self._library_gmtime(seconds), {"tm_zone": "GMT", "tm_gmtoff": 0})

    def strftime(self, pattern: str, moment: Any = None, /) -> str:
        if moment is None:
            moment = time.localtime()
        if _SHARED_FORMAT.fullmatch(pattern):
            return self._library(pattern, moment)
        return _DIRECTIVE.sub(lambda directive: self._expand(directive, moment), pattern)

    def _expand(self, directive: re.Match[str], moment: Any) -> str:
        flags, width, letter = directive.group("flags", "width", "letter")
        text = self._plain_text(letter, moment)
        if text is None:
            return directive[0]

        padding = flags.replace("^", "").replace("#", "")[-1:]
        if letter in _NUMBER_LETTERS:
            return _pad_number(text, padding or ("_" if letter in _SPACE_PADDED else "0"), int(width or 0))
        if letter == "P" or ("#" in flags and letter in "pZ"):
            text = text.lower()
        elif "^" in flags or ("#" in flags and letter in "aAbBh"):
            text = text.upper()
        return text.rjust(int(width or 0), "0" if padding == "0" else " ")

    def _plain_text(self, letter: str, moment: Any) -> str | None:
        """Returns `None` for a letter that is no directive."""
        if letter in _SPACE_PADDED:
            return self._library(_SPACE_PADDED[letter], moment)
        if letter == "P":
            return self._library("%p", moment)
        if letter == "Z":
            return getattr(moment, "tm_zone", None) or "UTC"
        if letter and letter in _SHARED_LETTERS + "Csz":
            return self._library(f"%{letter}", moment)
        return None


def _pad_number(digits: str, padding: str, width: int) -> str:
    number = str(int(digits))
    if padding == "-":
        return number.rjust(width)
    return number.rjust(max(width, len(digits)), " " if padding == "_" else "0")
