"""The commands, gathered, and the reading of their flags."""

from collections.abc import Callable, Sequence

from cyclopts import App, CycloptsError, Parameter, UnusedCliTokensError

from sever import __version__
from sever.cli._audit import audit
from sever.cli._demo import demo
from sever.cli._fit import fit, predict
from sever.cli._reproduce import reproduce
from sever.cli._stress import stress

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


def run(arguments: Sequence[str] | None) -> int:
    """Run a command and return its exit status. Bad flags raise ValueError."""
    try:
        command, bound, _ = app.parse_args(arguments, exit_on_error=False, print_error=False)
    except UnusedCliTokensError as error:
        raise ValueError(
            f"{' '.join(error.unused_tokens or [])!r} was not expected. Name a column after its "
            "flag, as in --target price, and put quotes around a name with spaces."
        ) from error
    except CycloptsError as error:
        raise ValueError(str(error)) from error
    return command(*bound.args, **bound.kwargs) or 0
