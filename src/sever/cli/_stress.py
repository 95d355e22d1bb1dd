"""``sever stress``: how badly planted rows could hurt, with and without the defence."""

from pathlib import Path

from sever._common.files import check_outputs
from sever.cli._options import Data, Learning, Pretrained, Reading, Roles, files_in, settings_of


def stress(
    data: Data,
    /,
    *,
    out: Path = Path("sever-stress"),
    learning: Learning = Learning(),
    roles: Roles = Roles(),
    reading: Reading = Reading(),
    pretrained: Pretrained = Pretrained(),
) -> None:
    """Plant bad rows in a copy of your table, and measure the harm with and without Sever.

    For example: sever stress sales.csv --target price

    Parameters
    ----------
    data
        The table, or - for standard input. It is not changed.
    out
        The folder for stress.html and stress.csv.
    """
    report, figures = files_in(out, "stress.html", "stress.csv")
    check_outputs([report, figures], [data])
    settings = settings_of(learning, roles, reading, pretrained)

    from sever.cli._terminal import Terminal
    from sever.workflow import run_stress

    terminal = Terminal()
    headline, *others = run_stress(data, settings, terminal, report, figures)
    terminal.say()
    terminal.say(headline, "bold")
    for line in others:
        terminal.say(line)
    terminal.wrote(report, figures)
