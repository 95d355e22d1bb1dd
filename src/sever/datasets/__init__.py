"""The data sets of the Sever paper: two generated, two fetched on demand."""

from sever.datasets._paper import (
    EnronAttack,
    fetch_enron,
    fetch_enron_attack,
    fetch_qsar,
    list_enron_attacks,
)
from sever.datasets._split import Split
from sever.datasets._synthetic import make_gaussian_classification, make_gaussian_regression

__all__ = [
    "EnronAttack",
    "Split",
    "fetch_enron",
    "fetch_enron_attack",
    "fetch_qsar",
    "list_enron_attacks",
    "make_gaussian_classification",
    "make_gaussian_regression",
]
