"""``sever audit``: which rows to distrust, and why."""

import json as jsonlib
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from sever._common.files import check_outputs
from sever.cli._options import (
    Answers,
    Cluster,
    Data,
    File,
    Learning,
    Pretrained,
    Reading,
    Roles,
    files_in,
    settings_of,
    share,
)

FAILED = 1


def audit(
    data: Data,
    /,
    *,
    out: Path = Path("sever-audit"),
    model: Path | None = None,
    clean: Path | None = None,
    decisions: File = None,
    with_columns: bool = False,
    json: bool = False,
    fail_above: Annotated[str | None, Parameter(metavar="SHARE")] = None,
    learning: Learning = Learning(),
    roles: Roles = Roles(),
    reading: Reading = Reading(),
    cluster: Cluster = Cluster(),
    pretrained: Pretrained = Pretrained(),
    answers: Answers = Answers(),
) -> int:
    """Find the rows to distrust, and say why.

    For example: sever audit sales.csv --target price

    Parameters
    ----------
    data
        A CSV, Excel, Parquet, JSON, .npz or svmlight file, a folder, or - for standard input.
    out
        The folder for report.html and rows.csv.
    model
        Judge the rows by this file from `sever fit`, and not by each other.
    clean
        Also write the table without the suspects to this file. Rows for review stay in.
    decisions
        The report's decisions.csv. Its kept rows are trusted, and its dropped ones left out.
    with_columns
        Copy the table's other columns into rows.csv.
    json
        Print the summary as JSON.
    fail_above
        Exit with status 1 above this share of suspects, such as 2%. Rows for review do not count.
        With --model, also if the batch is faulty as a whole.
    """
    report, rows = files_in(out, "report.html", "rows.csv")
    check_outputs([report, rows, clean], [data, model, decisions])
    limit = None if fail_above is None else share(fail_above, "--fail-above", below=1)
    settings = settings_of(
        learning,
        roles,
        reading,
        pretrained,
        cluster,
        answers,
        decisions=decisions,
        fail_above=limit,
    )

    from sever.cli._terminal import Terminal
    from sever.workflow import run_audit

    terminal = Terminal(aside=json)
    result = run_audit(data, settings, terminal, model, clean=clean, with_columns=with_columns)
    with terminal.stage("Writing"):
        result.write(report, rows, with_columns)
        if clean is not None:
            result.write_clean(clean)

    terminal.verdict(result.audit, any(fault.fails for fault in result.faults or []))
    terminal.wrote(report, rows, clean)
    if json:
        print(jsonlib.dumps(result.summary(), indent=2))
    for failure in result.failures:
        terminal.say(failure, "bold red")
    return FAILED if result.failures else 0
