"""``sever fit`` and ``sever predict``: a model of the sound rows, kept in a file."""

from pathlib import Path

from sever._common.files import check_outputs
from sever.cli._options import Cluster, ColumnName, Data, Learning, Reading, Roles

_NOT_CSV = (".gz", ".json", ".npz", ".parquet", ".tsv", ".xls", ".xlsx")


def fit(
    data: Data,
    /,
    *,
    model: Path,
    learning: Learning = Learning(),
    roles: Roles = Roles(),
    reading: Reading = Reading(),
    cluster: Cluster = Cluster(),
) -> None:
    """Train a model without the suspect rows, and save it.

    For example: sever fit sales.csv --target price --model price.sever

    Parameters
    ----------
    data
        The table to learn from, or - for standard input.
    model
        The file to write, for `sever predict` and `sever audit --model`.
    """
    check_outputs([model], [data])

    from sever._common.words import count
    from sever.cli._job import opened
    from sever.cli._terminal import Terminal
    from sever.model_file import save_model

    terminal = Terminal()
    with opened(data, learning, roles, reading, cluster, terminal) as job:
        fitted = job.fit(learning, terminal)
    save_model(job.model(fitted, learning), model)

    kept = fitted.inlier_mask_
    terminal.say()
    terminal.say(f"Learned from {kept.sum():,} of {count(len(kept), 'row')}.", "bold")
    if not kept.all():
        terminal.say("The others are suspect; `sever audit` with the same flags says why.")
    terminal.wrote(model)


def predict(
    model: Path,
    data: Data,
    /,
    *,
    out: Path = Path("predictions.csv"),
    id: ColumnName = None,
    reading: Reading = Reading(),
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

    from sever.cli._job import read_job
    from sever.cli._outputs import write_predictions
    from sever.cli._terminal import Terminal
    from sever.model_file import load_model

    terminal = Terminal(aside=is_piped)
    loaded = load_model(model)
    job = read_job(data, loaded, Roles(id=id), reading, terminal, with_target=False)
    with terminal.stage("Predicting"):
        write_predictions(job, loaded.pipeline, out)
    if not is_piped:
        terminal.wrote(out)
