"""Our headline figures beside the paper's."""

from typing import NamedTuple

import pandas as pd

from sever.experiments._cases import Experiment
from sever.experiments._figures import by_attack

_COLUMNS = {
    "noDefense": "no defence",
    "l2": "l2",
    "loss": "loss",
    "gradientCentered": "centered gradient",
    "sever": "Sever",
    "adaptive": "Sever, default",
}


class _Headline(NamedTuple):
    """One row: a named attack, or the "median" or "worst" of all, and the paper's errors.

    These come from the authors' result files, in the order of the columns.
    """

    experiment: Experiment
    eps: float
    attack: str
    paper: tuple[float, ...]


_HEADLINES = [
    _Headline("ridge-synthetic", 0.0, "none", (0.011,)),
    _Headline("ridge-synthetic", 0.1, "tuned", (2.504, 2.921, 3.776, 3.797, 0.011)),
    _Headline("ridge-qsar", 0.0, "none", (1.231,)),
    _Headline("ridge-qsar", 0.1, "s1", (1.492, 1.219, 2.151, 2.151, 1.276)),
    _Headline("ridge-qsar", 0.1, "s3", (1.296, 1.355, 1.722, 1.707, 1.438)),
    _Headline("ridge-qsar", 0.1, "s8", (1.414, 1.672, 1.807, 1.736, 1.230)),
    _Headline("svm-synthetic", 0.0, "none", (0.058,)),
    _Headline("svm-synthetic", 0.015, "worst", (0.327, 0.3235, 0.333, 0.3265, 0.0715)),
    _Headline("svm-synthetic", 0.03, "worst", (0.3385, 0.3395, 0.34, 0.3315, 0.1185)),
    _Headline("svm-enron", 0.0, "none", (0.03,)),
    _Headline("svm-enron", 0.005, "median", (0.0836, 0.0821, 0.029, 0.0551, 0.0353)),
    _Headline("svm-enron", 0.01, "median", (0.1401, 0.1392, 0.0338, 0.0416, 0.0377)),
    _Headline("svm-enron", 0.015, "median", (0.1579, 0.1575, 0.044, 0.0526, 0.0386)),
    _Headline("svm-enron", 0.02, "median", (0.1536, 0.1512, 0.0822, 0.0589, 0.0415)),
    _Headline("svm-enron", 0.03, "median", (0.201, 0.2096, 0.1522, 0.1034, 0.0464)),
    _Headline("svm-enron", 0.005, "worst", (0.1498, 0.1507, 0.1382, 0.1092, 0.0696)),
    _Headline("svm-enron", 0.01, "worst", (0.2058, 0.2048, 0.1594, 0.1343, 0.0734)),
    _Headline("svm-enron", 0.015, "worst", (0.2406, 0.2435, 0.2048, 0.1478, 0.0783)),
    _Headline("svm-enron", 0.02, "worst", (0.2473, 0.258, 0.2377, 0.1401, 0.0696)),
    _Headline("svm-enron", 0.03, "worst", (0.258, 0.2802, 0.2435, 0.1507, 0.1343)),
]
_ATTACK_NAMES = {"s1": "s = 1", "s3": "s = 3", "s8": "s = 8"}
# The authors' files lack these Enron attacks, so a comparison has to leave them out.
_UNREPORTED = [
    *((0.02, f"plain-{number}") for number in [*range(4, 10), 47, 48]),
    *((0.03, f"grad-{number}") for number in [*range(3, 10), *range(32, 49)]),
]


def summarise(errors: pd.DataFrame) -> pd.DataFrame:
    """A row per headline and defence that these results cover, with our error and the paper's."""
    rows = []
    for experiment, eps, attack, paper in _HEADLINES:
        if not ((errors["experiment"] == experiment) & (errors["eps"] == eps)).any():
            continue
        table = by_attack(errors, experiment).drop(_UNREPORTED, errors="ignore").loc[eps]
        if attack in table.index:
            ours, label = table.loc[attack], _ATTACK_NAMES.get(attack, attack)
        else:
            ours = table.max() if attack == "worst" else table.median()
            label = f"{attack} of {len(table)}"
        reported = dict(zip(_COLUMNS, paper, strict=False))
        rows += [
            (experiment, eps, label, defence, ours[defence], reported.get(defence))
            for defence in (_COLUMNS if eps else ["noDefense", "adaptive"])
            if defence in ours
        ]
    return pd.DataFrame(rows, columns=["experiment", "eps", "attack", "defence", "ours", "paper"])


def to_markdown(summary: pd.DataFrame) -> str:
    """A table per experiment. A cell is our error, then the paper's in brackets."""
    experiments = summary.groupby("experiment", sort=False)
    return "\n".join(f"### {name}\n\n{_table(name, rows)}" for name, rows in experiments)


def _table(experiment: str, summary: pd.DataFrame) -> str:
    defences = [name for name in _COLUMNS if name in set(summary["defence"])]
    style = "{:.3f}" if experiment.startswith("ridge") else "{:.1%}"
    lines = [["eps", "attack", *(_COLUMNS[name] for name in defences)]]
    lines.append(["---"] * len(lines[0]))
    for (eps, attack), rows in summary.groupby(["eps", "attack"], sort=False):
        cells = {
            defence: style.format(ours) + ("" if pd.isna(paper) else f" ({style.format(paper)})")
            for defence, ours, paper in rows[["defence", "ours", "paper"]].to_numpy()
        }
        lines.append([f"{eps:g}", attack, *(cells.get(name, "") for name in defences)])
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)
