import numpy as np
import pytest

from sever.attacks import gross_error_attack, label_flip_attack


def test_flips_go_from_source_to_target_on_raw_text():
    texts, y = [f"row {i}" for i in range(30)], np.array(["a", "b", "long"] * 10)
    result = label_flip_attack(texts, y, 0.2, source="a", target="long", random_state=0)
    assert result.X[:30] == texts
    assert [y[texts.index(text)] for text in result.X[30:]] == ["a"] * 6
    assert result.y[30:].tolist() == ["long"] * 6


def test_random_flips_reach_every_other_class():
    y = np.arange(300, dtype=np.uint8) % 3
    result = label_flip_attack(np.zeros((300, 1)), y, 0.3, replace=True, random_state=0)
    pairs = set(zip(y[result.planted], result.y[result.planted], strict=True))
    assert pairs == {(a, b) for a in range(3) for b in range(3) if a != b}


def test_confident_flips_take_the_rows_furthest_from_the_boundary():
    x = np.linspace(-1, 1, 40)
    result = label_flip_attack(x[:, None], x > 0, 0.1, selection="confident", replace=True)
    assert np.flatnonzero(result.planted).tolist() == [0, 1, 38, 39]


def test_one_class_is_refused():
    with pytest.raises(ValueError, match="two classes"):
        label_flip_attack(np.eye(4), [1] * 4, 0.5)


def test_target_errors_do_not_wrap_around_in_a_small_integer_type():
    y = np.array([0, 200] * 10, dtype=np.uint8)
    result = gross_error_attack(np.eye(20), y, 0.2, magnitude=3, replace=True, random_state=0)
    np.testing.assert_allclose(result.y - y, 300 * result.planted)


def test_feature_errors_follow_each_columns_spread():
    X = np.random.default_rng(0).normal(5, [1, 100], size=(1000, 2))
    result = gross_error_attack(X, X[:, 0], 0.5, where="features", replace=True, random_state=0)
    np.testing.assert_allclose((result.X - X)[result.planted].std(axis=0), [10, 1000], rtol=0.15)
