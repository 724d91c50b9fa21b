from weir_guest import Context, Message, stream


@stream
def price(order: Message, cx: Context) -> None:
    net = order["price"] * order["quantity"]
    order["total"] = net + net * cx.settings["vat"]
    cx.count("items", order["quantity"])
    cx.emit(order)
