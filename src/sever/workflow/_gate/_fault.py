"""What the gate finds, and how sure it has to be."""

from collections.abc import Mapping
from dataclasses import dataclass

from scipy.special import bdtrc, ndtri

# The chance that one check faults a sound batch. There are six, and the gate should stay under 1%.
CHANCE = 0.001


@dataclass(frozen=True)
class Fault:
    """Something about a batch as a whole, as JSON's types.

    Attributes
    ----------
    kind : {"unjudged", "blank", "unseen", "unit", "targets", "unrelated", "repeated"}
    column : str or None
    sentence : str
    figures : mapping of str to float
    fails : bool
        Whether it stops the batch. Otherwise it is only worth a mention.
    """

    kind: str
    column: str | None
    sentence: str
    figures: Mapping[str, float]
    fails: bool


def critical_z(n_tests: int = 1) -> float:
    """The standard errors that any of so many tests passes with a probability of `CHANCE`."""
    return float(-ndtri(CHANCE / (2 * n_tests)))


def is_too_many(count: int, n: int, share: float, n_tests: int = 1) -> bool:
    """Whether chance cannot explain `count` of `n`, where `share` is usual."""
    return bool(count > 0 and bdtrc(count - 1, n, min(share, 1)) < CHANCE / n_tests)
