"""Strategies decide which rows go. They see a :class:`~sever.problem.Problem` and nothing else."""

from sever.clues import Mark
from sever.strategies._base import (
    Contamination,
    Evidence,
    Progress,
    Result,
    Round,
    SeverWarning,
    Strategy,
    class_floor,
    highest,
    removal_cap,
)
from sever.strategies._filter import Filter, MeanProblem, quick_spectral
from sever.strategies._paper import PaperFilter
from sever.strategies._randomized import RandomizedFilter
from sever.strategies._ransac import Ransac
from sever.strategies._run import resolve, run
from sever.strategies._yardstick import Yardstick
from sever.strategies.adaptive import Adaptive, odd_sources

__all__ = [
    "Adaptive",
    "Evidence",
    "Mark",
    "PaperFilter",
    "RandomizedFilter",
    "Ransac",
    "Result",
    "Round",
    "SeverWarning",
    "Strategy",
    "run",
]
