import numpy as np
import pandas as pd
import pytest

from sever.strategies import Evidence, Result, Strategy


class Given(Strategy):
    """Removes the groups that it is told to, so that a test knows what there is to explain."""

    def __init__(self, groups):
        self.groups = groups

    def select(self, problem, contamination, rng, progress):
        groups = np.asarray(self.groups)
        evidence = [Evidence("group", f"Reason {i}.") for i in range(groups.max() + 1)]
        scores = np.arange(len(groups), dtype=float)
        return Result(groups < 0, scores, groups, evidence, [], "converged")


@pytest.fixture
def removing():
    """Make a strategy that removes one group for each mask."""
    return lambda *masks: Given(np.select(masks, range(len(masks)), -1))


@pytest.fixture
def samples():
    """The yield is 3 a unit of dose, less 2 a unit of heat. The first 20 rows say 0."""
    rng = np.random.default_rng(0)
    n = 400
    bad = np.arange(n) < 20
    X = pd.DataFrame(
        {
            "dose": np.where(bad, rng.uniform(15, 15.2, n), rng.uniform(0, 10, n)),
            "heat": np.where(bad, rng.uniform(0.4, 0.6, n), rng.uniform(0, 1, n)),
        },
        index=pd.Index([f"s{i}" for i in range(n)], name="sample"),
    )
    y = 3 * X["dose"] - 2 * X["heat"] + rng.uniform(-1, 1, n)
    return X, y.mask(bad, 0).rename("yield"), bad
