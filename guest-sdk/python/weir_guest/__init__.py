"""Write weir's parts in Python. A part is the one decorated function of `main.py`:

    @stream
    def price(order: Message, cx: Context) -> None:
        order["total"] = order["net"] * (1 + cx.settings["vat"])
        cx.emit(order)

A number that is passed on unchanged keeps its digits. `print` and `logging` write to the
application's log.
"""

from weir_guest._context import Context, Header, Message
from weir_guest._logging import Level
from weir_guest._parts import Reject, reducer, stream
from weir_guest._state import State

__all__ = ["Context", "Header", "Level", "Message", "Reject", "State", "reducer", "stream"]
