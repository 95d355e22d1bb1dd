"""The estimators on a cluster of worker processes, against the same estimators in memory."""

import os

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge

from sever import SeverClassifier, SeverRegressor
from sever.scores import spectral
from sever.strategies import PaperFilter

distributed = pytest.importorskip("distributed")

import dask.array as da  # noqa: E402
import dask.dataframe as dd  # noqa: E402
import psutil  # noqa: E402

# The first block holds the planted rows and no others.
CHUNKS = ((30, 3, 567), -1)
PAPER = {"strategy": "paper", "contamination": 0.08}


@pytest.fixture(scope="module")
def client():
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


@pytest.mark.parametrize(
    ("model", "target"),
    [
        (SeverRegressor(), "number"),
        (SeverRegressor(PoissonRegressor(alpha=0.01, tol=1e-8, max_iter=1000), **PAPER), "count"),
        (SeverClassifier(LogisticRegression(tol=1e-8, max_iter=1000), **PAPER), "two"),
    ],
    ids=["ridge", "poisson", "logistic"],
)
def test_uneven_blocks_with_all_bad_rows_in_one(client, make, model, target):
    X, y = make(target)
    expected = clone(model).set_params(random_state=0).fit(X, y)
    model = clone(expected).fit(da.from_array(X, chunks=CHUNKS).persist(), y)
    assert not model.inlier_mask_[:30].any()
    assert_array_equal(model.inlier_mask_, expected.inlier_mask_)
    assert model.score(X[30:], y[30:]) == pytest.approx(expected.score(X[30:], y[30:]))


def test_a_parquet_folder_is_read_by_the_workers(client, make, tmp_path):
    X, y = make("two")
    frame = pd.DataFrame(X, columns=list("uvwxyz"))
    for number, rows in enumerate(np.split(np.arange(600), [30, 200])):
        frame.assign(label=y).iloc[rows].to_parquet(tmp_path / f"{number}.parquet")
    lazy = dd.read_parquet(tmp_path)
    here = os.getpid()
    lazy = lazy.map_partitions(
        lambda part: part if os.getpid() != here else None, meta=lazy.dtypes.to_dict()
    )
    learner = LogisticRegression(tol=1e-8, max_iter=1000)
    expected = SeverClassifier(learner, random_state=0, **PAPER).fit(frame, y)
    model = clone(expected).fit(lazy[list(frame)], lazy.label)
    assert_array_equal(model.inlier_mask_, expected.inlier_mask_)
    assert_array_equal(model.predict(lazy[list(frame)]).compute(), expected.predict(frame))


def test_a_worker_that_is_killed_midway_changes_nothing(client, make):
    X, y = make("number")
    lazy = da.from_array(X, chunks=CHUNKS).persist()
    distributed.wait(lazy)
    holder = next(worker for worker, keys in client.has_what().items() if keys)
    victim, rounds = psutil.Process(client.run(os.getpid)[holder]), []

    def score_and_kill(*args):
        rounds.append(victim.kill() if len(rounds) == 1 else None)
        return spectral(*args)

    model = SeverRegressor(Ridge(), contamination=0.05, random_state=0)
    expected = clone(model).set_params(strategy=PaperFilter(score=spectral, center=False)).fit(X, y)
    model.set_params(strategy=PaperFilter(score=score_and_kill, center=False)).fit(lazy, y)
    assert victim.pid not in client.run(os.getpid).values()
    assert_array_equal(model.inlier_mask_, expected.inlier_mask_)
    assert_allclose(model.estimator_.coef_, expected.estimator_.coef_)
