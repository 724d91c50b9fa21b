import logging
from datetime import timedelta

from weir_guest import Context, Level, Message, TimeBase, Timer, on_timer, stream


def give_up():
    raise ValueError("told to fail")


@stream
def steps(message: Message | None, cx: Context) -> None:
    if message is None:
        cx.emit_tombstone(key="gone")
        return
    match message["step"]:
        case "touch":
            message["touched"] = True
        case "settings":
            message["settings"] = cx.settings
        case "drop":
            return
        case "twice":
            cx.emit({"extra": "é"})
        case "route":
            cx.emit(message, route="aside")
        case "restamp":
            cx.emit(message, key="new", headers=[("h", "v"), ("n", None)], timestamp=7)
        case "copy":
            lines = [dict(line) for line in message["lines"]]
            copied = {"orderId": message["id"], "ids": [message["id"]], "lines": lines, "share": message["rate"]}
            cx.emit(copied, key=str(message["id"]))
        case "unkey":
            cx.emit(message, key=None)
        case "describe":
            headers = [[list(name), value and list(value)] for name, value in cx.headers]
            source = [cx.topic.startswith("in-"), cx.partition, cx.offset]
            message["about"] = [list(cx.key), headers, cx.timestamp, *source]
        case "telemetry":
            cx.count("own", 3)
            cx.trace("bare")
            cx.trace("laden", {"a": [1]})
            cx.log(Level.CONFIG, "with attributes", t="x", i=1, r=0.5, b=True)
        case "record":
            for value in message["values"]:
                cx.record("sizes", value)
            for why in message["labels"]:
                cx.record("paid", 1.5, {"why": why})
        case "language-logs":
            print("printed")
            logging.debug("debugging")
            logging.getLogger(__name__).warning("warned")
            logging.error("%s", "erred")
        case "remember":
            cx.state.set("k", message["value"], timedelta(hours=1))
        case "recall":
            message["recalled"] = cx.state.get("k")
        case "forget":
            cx.state.delete("k")
        case "look-up":
            message["row"] = cx.table("t").get(message["id"])
        case "scan":
            for number in range(150):
                cx.state.set(f"n{number:03}", number)
            message["scanned"] = list(cx.state.scan("n", after="n009"))[::60]
        case "set-timers":
            cx.timers.set("cancelled", 4, base=TimeBase.CLOCK)
            cx.timers.set("first", 5, message, base=TimeBase.CLOCK)
            cx.timers.cancel("cancelled")
            message["isLater"] = cx.now > 1000
        case _:
            cx.state.set("k", "undone")
            cx.count("undone")
            cx.emit(message)
            give_up()
    cx.emit(message)


@on_timer
def fire(timer: Timer, cx: Context) -> None:
    if timer.name == "first":
        cx.timers.set("second", 6)
    cx.emit({"timer": [timer.name, timer.time, timer.base is TimeBase.CLOCK], "payload": timer.payload})
