from weir_guest import Context, Message, stream


@stream
def enrich(order: Message, cx: Context) -> None:
    if order["status"] == "cancelled":
        return
    order["total"] = order["price"] * order["quantity"]
    order["band"] = "large" if order["total"] > 100 else "small"
    cx.emit(order)
