"""The ``sever`` command.

A command's signature and docstring are its help. Commands import the numerical libraries only once
they run, so that ``sever --help`` answers at once.
"""

import io
import signal
import sys
from collections.abc import Callable, Sequence

from cyclopts import App, CycloptsError, Parameter, UnusedCliTokensError

from sever import __version__
from sever.cli._audit import audit
from sever.cli._demo import demo
from sever.cli._fit import fit, predict
from sever.cli._reproduce import reproduce
from sever.cli._stress import stress

__all__ = ["main"]

BAD_INPUT = 2
INTERRUPTED = 130

app = App(
    name="sever",
    help="Find the rows that mislead a model, and train without them. Start with: sever demo",
    version=__version__,
    help_format="plaintext",
    default_parameter=Parameter(negative=()),
)
_COMMANDS: list[Callable[..., int | None]] = [demo, audit, fit, predict, stress, reproduce]
for order, command in enumerate(_COMMANDS):
    app.command(command, sort_key=order)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Users' text must not stop a run on a terminal that cannot show it.
        sys.stdout.reconfigure(errors="backslashreplace")
    # A job scheduler's request to stop then unwinds like Ctrl-C, and leaves no draft file behind.
    handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        command, bound, _ = app.parse_args(arguments, exit_on_error=False, print_error=False)
        return command(*bound.args, **bound.kwargs) or 0
    except KeyboardInterrupt:
        return _fail("Interrupted.", INTERRUPTED)
    except MemoryError:
        return _fail("Out of memory; use a sample of the rows, or --ignore some columns.")
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}." if error.filename else error)
    except UnusedCliTokensError as error:
        return _fail(
            f"{' '.join(error.unused_tokens or [])!r} was not expected. Name a column after its "
            "flag, as in --target price, and put quotes around a name with spaces."
        )
    except (CycloptsError, ValueError) as error:
        return _fail(error)
    finally:
        signal.signal(signal.SIGTERM, handler)


def _fail(message: object, status: int = BAD_INPUT) -> int:
    print("sever:", *str(message).split(), file=sys.stderr)
    return status
