"""Run the defences on all the cases, in parallel, keeping each result as soon as it is known."""

from collections.abc import Callable
from pathlib import Path

import pandas as pd
from joblib import Parallel, delayed

from sever._common.files import atomic_write
from sever.experiments._cases import Scenario
from sever.experiments._defences import Trial, list_defences


def run_cases(
    cases: list[Scenario],
    folder: Path,
    adaptive: bool,
    n_jobs: int,
    progress: Callable[[int, int], None],
) -> pd.DataFrame:
    """Return a row per case and defence, computing only those that ``folder`` lacks."""
    wanted = {case: list_defences(case, adaptive) for case in cases}
    pending = {
        case: missing
        for case, defences in wanted.items()
        if (missing := [name for name in defences if _read(folder, case, name) is None])
    }
    done = len(cases) - len(pending)
    progress(done, len(cases))
    if pending:
        jobs = (delayed(_run_case)(folder, case, names) for case, names in pending.items())
        for _ in Parallel(n_jobs, return_as="generator_unordered")(jobs):
            done += 1
            progress(done, len(cases))
    rows = [(*case, name, _read(folder, case, name)) for case in cases for name in wanted[case]]
    return pd.DataFrame(rows, columns=[*Scenario._fields, "defence", "error"])


def _run_case(folder: Path, case: Scenario, defences: list[str]) -> None:
    trial = Trial(case)
    for defence in defences:
        error = trial.error(defence)
        with atomic_write(_path(folder, case, defence)) as file:
            file.write(f"{error!r}\n")


def _read(folder: Path, case: Scenario, defence: str) -> float | None:
    try:
        return float(_path(folder, case, defence).read_text(encoding="ascii"))
    except (FileNotFoundError, ValueError):
        return None


def _path(folder: Path, case: Scenario, defence: str) -> Path:
    return folder / defence / case.experiment / f"{case.eps}_{case.attack}_{case.seed}.txt"
