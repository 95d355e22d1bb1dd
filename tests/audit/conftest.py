import numpy as np
import pandas as pd
import pytest

from sever.strategies import Evidence, Result, Strategy


class Given(Strategy):
    """Flags the groups that it is told to, so that a test knows what there is to explain."""

    def __init__(self, removed, review, marks):
        self.removed = removed
        self.review = review
        self.marks = marks

    def select(self, problem, contamination, rng, progress):
        n, kind = problem.n_samples, "group"
        if self.marks:
            kind = "source" if self.marks[0].kind == "source" else "slice"
        groups, doubts = (
            np.select(masks, range(len(masks)), -1) if masks else np.full(n, -1)
            for masks in (self.removed, self.review)
        )
        evidence, review_evidence = (
            [Evidence(kind, f"{word} {i}.", marks=self.marks) for i in range(len(masks))]
            for word, masks in [("Reason", self.removed), ("Doubt", self.review)]
        )
        return Result(
            groups < 0,
            np.arange(n, dtype=float),
            groups,
            evidence,
            [],
            "converged",
            review_groups=doubts,
            review_evidence=review_evidence,
        )


@pytest.fixture(scope="session")
def removing():
    """Make a strategy that removes one group for each mask, and puts others up for review."""
    return lambda *masks, review=(), marks=(): Given(masks, tuple(review), tuple(marks))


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
