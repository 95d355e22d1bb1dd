"""Messages are written once, for the command line. Here they are respelled for Python."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

# Each flag's argument, and the values that messages suggest for it.
_ARGUMENTS = {
    "contamination": ("contamination", "0"),
    "date-order": ("date_order", "dmy|mdy"),
    "decimal": ("decimal", "point|comma"),
    "decisions": ("decisions", None),
    "device": ("device", None),
    "encoder": ("encoder", None),
    "encoding": ("encoding", None),
    "fail-above": ("fail_above", None),
    "header": ("header", "0|1"),
    "id": ("id", None),
    "ignore": ("ignore", None),
    "language-model": ("language_model", None),
    "learner": ("learner", "huber|linear"),
    "log-target": ("log_target", None),
    "messages": ("messages", None),
    "model": ("model", None),
    "prompt": ("prompt", None),
    "response": ("response", None),
    "scheduler": ("scheduler", None),
    "seed": ("random_state", None),
    "separator": ("separator", None),
    "sheet": ("sheet", None),
    "source": ("source", None),
    "strict": ("strict", None),
    "target": ("target", None),
    "task": ("task", "classification|regression"),
    "trusted": ("trusted", None),
    "type": ("types", "COLUMN=KIND"),
    "workers": ("workers", None),
}
# What stands in quotes is the user's own text, and stays as it is.
_FLAG = re.compile(
    r"""(?<!\w)(?:'[^']*'|"[^"]*")|(?<![\w-])--([a-z][a-z-]*)(?: (\w+(?:=\w+)?)\b(?![.%]\S|%))?"""
)


def for_python(message: str) -> str:
    """Turn ``pass --header 0`` into ``pass header=0``."""
    return _FLAG.sub(_argument, message).replace("drop the flag", "leave it out")


def _argument(match: re.Match[str]) -> str:
    flag, word = match.groups()
    if flag not in _ARGUMENTS:
        return match[0]
    name, values = _ARGUMENTS[flag]
    if word is None or word not in (values or "").split("|"):
        return f"`{name}`" + (f" {word}" if word else "")
    if word == "COLUMN=KIND":
        return f"{name}={{column: kind}}"
    return f"{name}={word if word.isdigit() else repr(word)}"


@contextmanager
def naming_arguments() -> Iterator[None]:
    """Respell the errors that bad input raises in the block."""
    try:
        yield
    except (ValueError, ConnectionError) as error:
        if len(error.args) == 1 and isinstance(error.args[0], str):
            error.args = (for_python(error.args[0]),)
        raise
