"""Strategies decide which rows go. They see a :class:`~sever.problem.Problem` and nothing else."""

from sever.strategies._adaptive import Adaptive
from sever.strategies._base import Evidence, Result, Round, SeverWarning, Strategy
from sever.strategies._paper import PaperFilter
from sever.strategies._randomized import RandomizedFilter
from sever.strategies._ransac import Ransac
from sever.strategies._run import run

__all__ = [
    "Adaptive",
    "Evidence",
    "PaperFilter",
    "RandomizedFilter",
    "Ransac",
    "Result",
    "Round",
    "SeverWarning",
    "Strategy",
    "run",
]
