"""What every attack promises."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from sever import attacks
from sever.datasets import make_gaussian_classification

ATTACKS = {name: getattr(attacks, name) for name in attacks.__all__ if name.endswith("_attack")}
ATTACKS["confident_flips"] = partial(attacks.label_flip_attack, selection="confident")
ATTACKS["gross_features"] = partial(attacks.gross_error_attack, where="features")
ATTACKS["bad_source_attack"] = partial(attacks.bad_source_attack, bias=0.5)
NUMERIC_TARGET = {"ridge_attack", "gross_error_attack", "stealth_shift_attack", "bad_source_attack"}


def backdoor(X, y, eps, **settings):
    trigger = attacks.ValueTrigger({"a" if hasattr(X, "iloc") else 0: 0.25})
    return attacks.backdoor_attack(X, y, eps, trigger=trigger, target=max(y), **settings)


ATTACKS["backdoor_attack"] = backdoor


every_attack = pytest.mark.parametrize("name", ATTACKS)


@pytest.fixture
def data():
    X, _, y, _ = make_gaussian_classification(100, 4, n_test=0, random_state=0)
    X.flags.writeable = y.flags.writeable = False
    return X, y


@every_attack
@pytest.mark.parametrize("replace", [False, True])
def test_only_the_planted_rows_differ(name, replace, data):
    X, y = data
    X_out, y_out, planted = ATTACKS[name](X, y, 0.1, replace=replace, random_state=0)
    assert len(X_out) == len(y_out) == len(planted) == (100 if replace else 110)
    assert planted.sum() == 10
    changed = (X_out[:100] != X).any(axis=1) | (y_out[:100] != y)
    np.testing.assert_array_equal(changed, planted[:100])


@every_attack
def test_seed_decides_the_result_and_containers_are_kept(name, data):
    X, y = data
    expected = ATTACKS[name](X, y, 0.1, random_state=0)
    frame = pd.DataFrame(X, columns=list("abcd"), index=np.arange(100)[::-1])
    result = ATTACKS[name](frame, pd.Series(y, frame.index), 0.1, random_state=0)
    pd.testing.assert_frame_equal(result.X, pd.DataFrame(expected.X, columns=list("abcd")))
    np.testing.assert_allclose(result.y, expected.y)


@every_attack
def test_sparse_stays_sparse_and_labels_stay_strings(name, data):
    X, y = data
    if name not in NUMERIC_TARGET:
        y = np.where(y > 0, "spam", "ham")
    matrix = sparse.csr_matrix(X * (X > 0))
    result = ATTACKS[name](matrix, y, 0.1, replace=True, random_state=0)
    assert isinstance(result.X, sparse.csr_matrix)
    assert name in NUMERIC_TARGET or set(result.y) == {"spam", "ham"}
    np.testing.assert_array_equal(matrix.toarray(), X * (X > 0))
    assert (result.X[~result.planted] != matrix[~result.planted]).nnz == 0


@every_attack
def test_eps_zero_returns_a_copy(name, data):
    result = ATTACKS[name](*data, 0)
    np.testing.assert_array_equal(result.X, data[0])
    assert not result.planted.any()
    assert not np.shares_memory(result.X, data[0])


@every_attack
def test_bad_data_is_refused(name, data):
    X, y = data
    for eps in [-0.1, 5, np.nan, "auto"]:
        with pytest.raises(ValueError, match="eps must be"):
            ATTACKS[name](X, y, eps)
    with pytest.raises(ValueError, match="inconsistent numbers of samples"):
        ATTACKS[name](X, y[1:], 0.1)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("ridge_attack", {"alpha": 0}),
        ("ridge_attack", {"noise": -1}),
        ("label_flip_attack", {"selection": "worst"}),
        ("label_flip_attack", {"source": 7}),
        ("label_flip_attack", {"source": 1, "target": 1}),
        ("gross_error_attack", {"where": "y"}),
        ("bad_source_attack", {"bias": np.inf}),
        ("kkt_attack", {"classes": (1, 1)}),
        ("kkt_attack", {"quantile": 90}),
        ("kkt_attack", {"holdout": ([[0.0]], [1])}),
        ("minmax_attack", {"decoy_share": 0}),
    ],
)
def test_bad_setting_is_named(name, settings, data):
    with pytest.raises(ValueError, match=next(iter(settings))):
        ATTACKS[name](*data, 0.1, **settings)
