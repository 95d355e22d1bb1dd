"""From the name of an experiment to a folder of figures and tables."""

from collections.abc import Callable
from pathlib import Path
from typing import Literal

import pandas as pd

from sever._common.files import PathLike, atomic_write
from sever.experiments._cases import PENALTIES, Experiment, clean_data, list_cases
from sever.experiments._figures import write_figures
from sever.experiments._run import run_cases
from sever.experiments._summary import summarise, to_markdown


def reproduce(
    experiment: Experiment | Literal["all"] = "all",
    quick: bool = False,
    out: PathLike = "reproduction",
    *,
    adaptive: bool = True,
    n_jobs: int = -1,
    progress: Callable[[int, int], None] | None = None,
) -> pd.DataFrame:
    """Run the paper's experiments, and write its Figures 2 to 9 and a comparison with its results.

    Each defence's error on each attack is saved under ``out/results`` as soon as it is known. A
    later call with the same ``out`` computes only what is missing there.

    Parameters
    ----------
    experiment : {"all", "ridge-synthetic", "ridge-qsar", "svm-synthetic", "svm-enron"}
        QSAR and Enron are fetched by :mod:`sever.datasets`.
    quick : bool
        Run a few attacks at two sizes each, on the full data.
    out : path
        The folder for ``figureN.png``, ``figureN.csv``, ``errors.csv`` (every result),
        ``summary.csv`` and ``summary.md``.
    adaptive : bool
        Add the default strategy, which is not in the paper, as one more defence.
    n_jobs : int
        The number of processes; -1 means one per core.
    progress : callable, optional
        Called as ``progress(done, total)`` at the start and after each attacked training set.

    Returns
    -------
    DataFrame
        The summary: ``experiment``, ``eps``, ``attack``, ``defence``, ``ours`` and ``paper``.
    """
    names = [name for name in PENALTIES if experiment in ("all", name)]
    if not names:
        raise ValueError(f"Unknown experiment {experiment!r}. Choose 'all' or from {[*PENALTIES]}.")
    # Missing data or a folder that cannot be made should fail now, and not half an hour in.
    for name in names:
        clean_data(name)
    out = Path(out)
    (out / "results").mkdir(parents=True, exist_ok=True)

    cases = [case for name in names for case in list_cases(name, quick)]
    errors = run_cases(cases, out / "results", adaptive, n_jobs, progress or (lambda *_: None))
    summary = summarise(errors)
    for filename, text in [
        ("errors.csv", errors.to_csv(index=False)),
        ("summary.csv", summary.to_csv(index=False)),
        ("summary.md", to_markdown(summary)),
    ]:
        with atomic_write(out / filename) as file:
            file.write(text)
    write_figures(errors, out)
    return summary
