"""``sever fit`` and ``sever predict``: a model of the sound rows, kept in a file."""

from pathlib import Path

from sever._common.files import check_outputs
from sever.cli._options import (
    Cluster,
    ColumnName,
    Data,
    File,
    Learning,
    Pretrained,
    Reading,
    Roles,
    settings_of,
)

_NOT_CSV = (".gz", ".json", ".npz", ".parquet", ".tsv", ".xls", ".xlsx")


def fit(
    data: Data,
    /,
    *,
    model: Path,
    decisions: File = None,
    learning: Learning = Learning(),
    roles: Roles = Roles(),
    reading: Reading = Reading(),
    cluster: Cluster = Cluster(),
    pretrained: Pretrained = Pretrained(),
) -> None:
    """Train a model without the suspect rows, and save it.

    For example: sever fit sales.csv --target price --model price.sever

    Parameters
    ----------
    data
        The table to learn from, or - for standard input.
    model
        The file to write, for `sever predict` and `sever audit --model`.
    decisions
        The report's decisions.csv. Its kept rows are trusted, and its dropped ones left out.
    """
    check_outputs([model], [data, decisions])
    settings = settings_of(learning, roles, reading, pretrained, cluster, decisions=decisions)

    from sever._common.words import count
    from sever.cli._terminal import Terminal
    from sever.workflow import run_fit

    terminal = Terminal()
    trained = run_fit(data, settings, terminal, model)

    n_kept = trained.n_rows - trained.n_suspects - trained.n_dropped
    terminal.say()
    terminal.say(f"Learned from {n_kept:,} of {count(trained.n_rows, 'row')}.", "bold")
    if trained.n_dropped:
        terminal.say(f"Left out {count(trained.n_dropped, 'row')} by decision.")
    if trained.n_suspects:
        terminal.say(f"Left out {count(trained.n_suspects, 'suspect row')}.")
    if trained.n_review:
        terminal.say(f"Kept {count(trained.n_review, 'row')} for review.")
    if trained.n_suspects or trained.n_review:
        terminal.say("`sever audit` with the same flags says why.")
    terminal.wrote(model)


def predict(
    model: Path,
    data: Data,
    /,
    *,
    out: Path = Path("predictions.csv"),
    id: ColumnName = None,
    reading: Reading = Reading(),
    pretrained: Pretrained = Pretrained(),
) -> None:
    """Predict the target for new rows.

    For example: sever predict price.sever new.csv

    Parameters
    ----------
    model
        A file from `sever fit`.
    data
        The new rows, or - for standard input. Columns are matched by name.
    out
        The CSV file to write, or - for standard output.
    id
        Your own row ids, to carry into it. By default, the column that `sever fit` was given.
    """
    if out.suffix.lower() in _NOT_CSV:
        raise ValueError("--out: predictions are written as CSV; end the name with .csv.")
    is_piped = str(out) in ("-", "/dev/stdout")
    check_outputs([out], [data, model])
    settings = settings_of(Learning(), Roles(id=id), reading, pretrained)

    from sever.cli._terminal import Terminal
    from sever.workflow import run_predict

    terminal = Terminal(aside=is_piped)
    run_predict(data, settings, terminal, model, out)
    if not is_piped:
        terminal.wrote(out)
