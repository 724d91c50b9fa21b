"""Write weir's parts in Python. A part is the one function of `main.py` with `@stream` or `@reducer`:

    @stream
    def price(order: Message, cx: Context) -> None:
        order["total"] = order["net"] * (1 + cx.settings["vat"])
        cx.emit(order)

A number that is passed on unchanged keeps its digits. `print` and `logging` write to the
application's log.
"""

from weir_guest._context import Context, Header, Message
from weir_guest._logging import Level
from weir_guest._parts import Reject, on_timer, reducer, stream
from weir_guest._state import State
from weir_guest._tables import Table
from weir_guest._timers import TimeBase, Timer, Timers

__all__ = [
    "Context",
    "Header",
    "Level",
    "Message",
    "Reject",
    "State",
    "Table",
    "TimeBase",
    "Timer",
    "Timers",
    "on_timer",
    "reducer",
    "stream",
]
