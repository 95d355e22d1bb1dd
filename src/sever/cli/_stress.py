"""``sever stress``: how badly planted rows could hurt, with and without the defence."""

from pathlib import Path

from sever._common.files import atomic_write, check_outputs
from sever.cli._options import Data, Learning, Reading, Roles, files_in


def stress(
    data: Data,
    /,
    *,
    out: Path = Path("sever-stress"),
    learning: Learning = Learning(),
    roles: Roles = Roles(),
    reading: Reading = Reading(),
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

    from sever.cli._job import read_job
    from sever.cli._terminal import Terminal
    from sever.cli._trials import run_trials, verdict
    from sever.report import Origin, stress_page
    from sever.tables import write_csv

    terminal = Terminal()
    job = read_job(data, learning, roles, reading, terminal)
    terminal.is_long = True
    trials = run_trials(job, learning, terminal)
    lines = verdict(trials, job.schema.target)
    classify = job.schema.target.task == "classification"
    with atomic_write(report) as file:
        file.write(stress_page(trials, lines, classify, Origin(job.name, terminal.notes)))
        file.flush()
        write_csv(trials.drop(columns="method"), figures)

    terminal.say()
    for line in lines:
        terminal.say(line, "bold" if line is lines[0] else "")
    terminal.wrote(report, figures)
