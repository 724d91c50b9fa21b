"""Words an exception as the reason why a message or a build has failed."""

import os
import traceback
from types import FrameType

from weir_guest._absences import explain
from weir_guest._convert import to_valid_text


def describe(error: BaseException) -> str:
    """Returns the error's text, and then the frames that are not the SDK's or the import system's, innermost first."""
    lines = [f"{type(error).__name__}: {explain(error) or _text_of(error)}"]
    outermost_first = list(traceback.walk_tb(error.__traceback__))
    for frame, line_number in reversed(outermost_first):
        if _is_hidden(frame):
            continue
        code = frame.f_code
        lines.append(f"at {code.co_name} ({os.path.basename(code.co_filename)}:{line_number})")
    return to_valid_text("\n".join(lines))


def describe_at_length(error: BaseException) -> str:
    """Returns the usual traceback from the first frame that is not the SDK's, for the author's terminal."""
    frames = error.__traceback__
    while frames is not None and _is_hidden(frames.tb_frame):
        frames = frames.tb_next
    lines = traceback.format_exception(type(error), error, frames)
    if (sentence := explain(error)) is not None:
        lines.append(f"{sentence}\n")
    return to_valid_text("".join(lines))


def _is_hidden(frame: FrameType) -> bool:
    # Generated code may run without a module.
    return str(frame.f_globals.get("__name__")).partition(".")[0] in ("weir_guest", "importlib")


def _text_of(error: BaseException) -> str:
    if isinstance(error, SystemExit):
        return f"`sys.exit({error.code!r})`: a guest cannot exit; return to end the message, or raise to fail it"
    return str(error)
