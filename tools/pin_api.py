"""Rewrite the lists of public names and flags in tests/project. Review the diff: they only grow."""

import runpy
from pathlib import Path

ROOT = Path(__file__).parents[1]


def names() -> list[str]:
    page = runpy.run_path(str(ROOT / "tools" / "api_page.py"))
    return [name + page["signature"](value) for name, value in page["public"]()]


def flags() -> list[str]:
    from sever.cli import app

    return [
        f"sever {command} {' '.join(argument.names)}"
        for command in sorted(name for name in app if not name.startswith("-"))
        for argument in app[command].assemble_argument_collection()
        if argument.show
    ]


if __name__ == "__main__":
    for name, lines in (("public_names.txt", names()), ("public_flags.txt", flags())):
        (ROOT / "tests" / "project" / name).write_text("\n".join(lines) + "\n", encoding="utf-8")
