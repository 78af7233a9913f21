"""The one error that users are meant to see."""


class NeuroevoError(ValueError):
    """Bad input or a run that cannot succeed. The message is one line: cause, then remedy."""


def require(condition: object, message: str) -> None:
    """Raise `NeuroevoError(message)` unless the condition holds."""
    if not condition:
        raise NeuroevoError(message)


def unknown_name(what: str, name: object, known: list[str]) -> NeuroevoError:
    """The error for a name that is not among the known ones, which it lists."""
    choices = ", ".join(known) or "(there are none)"
    return NeuroevoError(f"Unknown {what} {name!r}. Choose from: {choices}.")
