"""The ``sever`` command: flags in, words out. The work is done in ``sever.workflow``.

A command's signature and docstring are its help. Commands import the numerical libraries only once
they run, so that ``sever --help`` answers at once. This module imports nothing that takes time, not
even ``typing``, so that `main` is there to catch an early Ctrl-C.
"""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

__all__ = ["main"]


def main(arguments: "Sequence[str] | None" = None) -> int:
    """Run the command line, and return its exit status."""
    try:
        from sever.cli._status import guarded

        return guarded(arguments)
    except KeyboardInterrupt:
        print("sever: Interrupted.", file=sys.stderr)
        return 130


def __getattr__(name: str) -> "Any":
    if name != "app":
        raise AttributeError(f"module 'sever.cli' has no attribute {name!r}")
    from sever.cli._app import app

    return app
