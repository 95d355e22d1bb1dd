"""``sever reproduce``: the paper's experiments."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter


def reproduce(
    experiment: Literal[
        "all", "ridge-synthetic", "ridge-qsar", "svm-synthetic", "svm-enron"
    ] = "all",
    /,
    *,
    out: Path,
    quick: bool = False,
    adaptive: Annotated[bool, Parameter(negative="--no-adaptive")] = True,
    jobs: int | None = None,
) -> None:
    """Run the paper's experiments, draw its figures, and compare the results with its own.

    After an interruption, the same command carries on where it stopped.

    Parameters
    ----------
    experiment
        Which experiment to run. QSAR and Enron are downloaded, or read from SEVER_DATA.
    out
        The folder for the figures, the tables and the saved results.
    quick
        Run only a few attacks.
    adaptive
        Add Sever's default strategy to the paper's defences.
    jobs
        How many processes to use. By default, one per core.
    """
    from rich.console import Console
    from rich.markdown import Markdown
    from rich.progress import MofNCompleteColumn, Progress

    from sever import experiments

    if jobs is not None and jobs < 1:
        raise ValueError(f"--jobs must be 1 or more, not {jobs}. Leave it out to use all cores.")
    stderr = Console(stderr=True)
    columns = [*Progress.get_default_columns(), MofNCompleteColumn()]
    with Progress(*columns, console=stderr, disable=not stderr.is_terminal) as bar:
        task = bar.add_task("Attacks", total=None)

        def progress(done: int, total: int) -> None:
            bar.update(task, completed=done, total=total)
            # A log file gets no live bar, and a long run should not look stuck there.
            if not stderr.is_terminal and done % max(total // 20, 1) == 0:
                stderr.print(f"{done} of {total} attacks done", highlight=False)

        experiments.reproduce(
            experiment, quick, out, adaptive=adaptive, n_jobs=jobs or -1, progress=progress
        )
    print("Test errors, with the paper's in brackets:")
    Console().print(Markdown((out / "summary.md").read_text(encoding="utf-8")))
    if quick:
        print("The paper's medians and worst cases cover all the attacks, and these only a few.")
    print(f"Figures and tables are in {out}")
