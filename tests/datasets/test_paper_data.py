import os

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from sever.datasets import (
    EnronAttack,
    fetch_enron,
    fetch_enron_attack,
    fetch_qsar,
    list_enron_attacks,
)

needs_data = pytest.mark.skipif(
    not os.environ.get("SEVER_DATA"), reason="SEVER_DATA does not name a copy of the paper's data"
)


def test_attacks_are_listed_without_the_data():
    assert len(set(list_enron_attacks())) == 480
    for eps in [0.005, 0.01, 0.015, 0.02, 0.03]:
        assert [attack.eps for attack in list_enron_attacks(eps)] == [eps] * 96
    assert list_enron_attacks(0.01)[0] == (0.01, "eps-10_wd-9_exact_L2_grad_rep-2_all_attacks", 1)


def test_unknown_attack_is_refused():
    with pytest.raises(ValueError, match=r"Choose one of \[0.005, "):
        list_enron_attacks(0.5)
    with pytest.raises(ValueError, match="list_enron_attacks"):
        fetch_enron_attack(EnronAttack(0.01, "other", 1))


@needs_data
def test_qsar_gives_the_papers_clean_error():
    X, X_test, y, y_test = fetch_qsar()
    assert (X.shape, X_test.shape, X.dtype) == ((3085, 410), (1000, 410), np.float64)
    model = make_pipeline(StandardScaler(), Ridge(5650)).fit(X, y)
    assert np.mean((model.predict(X_test) - y_test) ** 2) == pytest.approx(1.231, abs=0.001)


@needs_data
def test_enron_gives_the_papers_clean_error():
    X, X_test, y, y_test = fetch_enron()
    assert (X.shape, X_test.shape, X.format) == ((4137, 5116), (1035, 5116), "csr")
    model = LinearSVC(
        loss="hinge", C=1 / (0.09 * len(y)), intercept_scaling=10, max_iter=50_000, random_state=0
    )
    assert 1 - model.fit(X, y).score(X_test, y_test) == pytest.approx(0.03, abs=0.002)


@needs_data
def test_every_attack_loads_with_signed_labels():
    for attack in list_enron_attacks():
        X, y = fetch_enron_attack(attack)
        assert (X.shape, X.format, X.dtype) == ((len(y), 5116), "csr", np.float64)
        assert len(y) == pytest.approx(attack.eps * 4137, abs=1)
        assert y.dtype == np.int64
        assert set(y) <= {-1, 1}
