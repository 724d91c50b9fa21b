from snippets import evaluate
from weir_guest import Context, Message, stream

print("the top level has run")
KEPT: dict[str, object] = {}


def import_slow_module() -> str:
    from tables import slow

    return slow.__name__


@stream
def run(message: Message, cx: Context) -> object:
    """A snippet that sets `returned` decides what this function returns."""
    names = {"cx": cx, "KEPT": KEPT, "import_slow_module": import_slow_module}
    cx.emit({"code": message["code"], "result": evaluate(message["code"], names)})
    return names.get("returned")
