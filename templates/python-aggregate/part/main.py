from weir_guest import Context, Message, Reject, reducer


@reducer
def book(command: Message, account: Message, cx: Context) -> Message:
    balance = account.get("balance", 0) + command["amount"]
    if balance < 0:
        raise Reject([{"location": "/amount", "code": "OVERDRAWN"}])
    return account | {"balance": balance}
