"""``sever audit``: which rows to distrust, and why."""

import json as jsonlib
from dataclasses import fields
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from sever._common.files import check_outputs
from sever.cli._options import Cluster, Data, Learning, Reading, Roles, files_in, share

TOO_MANY_SUSPECTS = 1


def audit(
    data: Data,
    /,
    *,
    out: Path = Path("sever-audit"),
    model: Path | None = None,
    clean: Path | None = None,
    json: bool = False,
    fail_above: Annotated[str | None, Parameter(metavar="SHARE")] = None,
    learning: Learning = Learning(),
    roles: Roles = Roles(),
    reading: Reading = Reading(),
    cluster: Cluster = Cluster(),
) -> int:
    """Find the rows to distrust, and say why.

    For example: sever audit sales.csv --target price

    Parameters
    ----------
    data
        A CSV, TSV, Excel, Parquet, .npz or svmlight file, or - for standard input.
    out
        The folder for report.html and rows.csv.
    model
        Judge the rows by this file from `sever fit`, and not by each other.
    clean
        Also write the table without the suspects to this file.
    json
        Print the summary as JSON.
    fail_above
        Exit with status 1 if more than this share of the rows is suspect, such as 0.02 or 2%.
    """
    report, rows = files_in(out, "report.html", "rows.csv")
    check_outputs([report, rows, clean], [data, model])
    limit = 1.0 if fail_above is None else share(fail_above, "--fail-above", below=1)

    from sever.cli._job import opened
    from sever.cli._outputs import kept_rows, summary, write_audit
    from sever.cli._terminal import Terminal
    from sever.model_file import load_model
    from sever.tables import check_clean_path, write_clean

    terminal = Terminal(aside=json)
    judge = None if model is None else load_model(model)
    if judge is not None:
        _refuse_learning(learning, judge.schema.target.name)
    if clean is not None and Path(data).is_dir():
        raise ValueError("--clean does not copy a folder; filter it by the suspects in rows.csv.")
    with opened(data, judge or learning, roles, reading, cluster, terminal) as job:
        if clean is not None:
            check_clean_path(job.table, clean)
        fitted = None if judge else job.fit(learning, terminal)
        with terminal.stage("Explaining the suspects"):
            found = job.screen(judge) if judge else job.audit(fitted)
    with terminal.stage("Writing"):
        write_audit(job, found, terminal.notes, report, rows)
        if clean is not None:
            write_clean(job.table, kept_rows(job, found), clean)

    terminal.verdict(found)
    terminal.wrote(report, rows, clean)
    if json:
        print(jsonlib.dumps(summary(job, found, terminal.notes), indent=2))
    if found.suspect.mean() <= limit:
        return 0
    terminal.say(f"More rows are suspect than --fail-above {fail_above} allows.", "bold red")
    return TOO_MANY_SUSPECTS


def _refuse_learning(learning: Learning, target: str) -> None:
    """A model has settled all this, and a flag must not seem to work when it does not."""
    for flag in fields(learning):
        given = getattr(learning, flag.name)
        is_same_target = flag.name == "target" and str(given).casefold() == target.casefold()
        if given != flag.default and not is_same_target:
            raise ValueError(
                f"--{flag.name.replace('_', '-')} was settled when the model was fitted; "
                "leave it out, or leave out --model."
            )
