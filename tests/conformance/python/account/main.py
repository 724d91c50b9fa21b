from weir_guest import Context, Message, Reject, reducer


@reducer
def book(command: Message, account: Message, cx: Context) -> Message | None:
    cx.count("reduced")
    cx.record("bookings", 1)
    if command["amount"] is None:
        raise ValueError("told to fail")
    if command["amount"] == 0:
        return None
    account["balance"] = account.get("balance", 0) + command["amount"]
    if account["balance"] < 0:
        raise Reject([{"code": "OVERDRAWN"}])
    if "note" in command:
        account["note"] = command["note"]
    return account
