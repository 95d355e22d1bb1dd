"""Write docs/api.md from the public modules' signatures and docstrings: `make docs`."""

import inspect
import re
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

PAGE = Path(__file__).parents[1] / "docs" / "api.md"
MODULES = (
    "sever",
    "sever.audit",
    "sever.torch",
    "sever.pretrained",
    "sever.strategies",
    "sever.scores",
    "sever.attacks",
    "sever.datasets",
    "sever.experiments",
    "sever.learners",
    "sever.problem",
    "sever.gradients",
)
INTRODUCTION = """# API

These names are public, and programs that use them keep working in later releases. All else is
internal. This page is generated from the docstrings by `make docs`.
"""


def public() -> Iterator[tuple[str, Any]]:
    """Yield each public module and name, and the methods that Sever defines on public classes."""
    for module in map(import_module, MODULES):
        yield module.__name__, module
        for name in module.__all__:
            value = getattr(module, name)
            yield f"{module.__name__}.{name}", value
            if inspect.isclass(value):
                for member, method in _members(value).items():
                    yield f"{module.__name__}.{name}.{member}", method


def _members(cls: type) -> dict[str, Any]:
    """A class's methods and properties, but for those that a public base already describes."""
    own = [cls] + [b for b in cls.__mro__[1:] if b.__name__.startswith("_") and _is_ours(b)]
    inherited = {name for b in cls.__mro__ if b not in own and _is_ours(b) for name in vars(b)}
    names = {name for b in own for name in vars(b) if not name.startswith("_")} - inherited
    members = {name: getattr(cls, name) for name in sorted(names)}
    return {
        name: member
        for name, member in members.items()
        if isinstance(member, property) or (inspect.isroutine(member) and _is_ours(member))
    }


def _is_ours(value: Any) -> bool:
    return getattr(value, "__module__", "").startswith("sever")


def signature(value: Any) -> str:
    """The parameters and their defaults, without annotations."""
    if not ((inspect.isclass(value) or inspect.isroutine(value)) and _is_ours(value)):
        return ""
    if inspect.isclass(value) and issubclass(value, Exception):
        return ""
    parameters = inspect.signature(value).parameters.values()
    shown = [p for p in parameters if p.name != "self" and not p.name.startswith("_")]
    bare = [p.replace(annotation=p.empty) for p in shown]
    return re.sub(r"<function (\w+) at \w+>", r"\1", str(inspect.Signature(bare)))


def _markdown(docstring: str) -> str:
    text = re.sub(r":\w+:`~?([^`]+)`", r"`\1`", docstring).replace("``", "`")
    summary, *sections = re.split(r"^(\w[\w ]*)\n-{3,}\n", text, flags=re.MULTILINE)
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        if title not in ("Notes", "Examples"):
            body = re.sub(r"^(\S.*?)( : .*)?$", r"- `\1`\2", body, flags=re.MULTILINE)
            body = re.sub(r"^(- .*)\n {4}", r"\1.\n    ", body, flags=re.MULTILINE)
        summary += f"**{title}**\n\n{body}"
    return summary.strip()


def render() -> str:
    """Return the page."""
    parts = [INTRODUCTION]
    for name, value in public():
        if inspect.ismodule(value):
            parts.append(f"## {name}\n")
        else:
            is_member = name.rpartition(".")[0] not in MODULES
            parts.append(f"{'####' if is_member else '###'} {name}\n")
            if call := signature(value):
                parts.append(f"`{name.rpartition('.')[2]}{call}`\n")
        described = inspect.ismodule(value) or isinstance(value, property) or _is_ours(value)
        if described and value.__doc__:
            parts.append(_markdown(inspect.cleandoc(value.__doc__)) + "\n")
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
