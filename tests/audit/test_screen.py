import numpy as np
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression

from sever import SeverClassifier, SeverRegressor


@pytest.fixture
def model(samples):
    X, y, _ = samples
    return SeverRegressor(LinearRegression(), random_state=0).fit(X, y)


def test_scores_are_on_the_scale_of_the_training_rows(samples, model):
    X, y, bad = samples
    screened = model.screen(X, y)
    assert np.median(screened.scores[bad] / model.outlier_scores_[bad]) == pytest.approx(1, 0.2)
    np.testing.assert_array_equal(screened.suspect, bad)
    # 68% of noise that is uniform within 1 is within 0.68, which is then the noise level.
    np.testing.assert_allclose(screened.scores, np.abs(model.predict(X) - y) / 0.68, rtol=0.1)


def test_a_target_in_large_units_does_not_hide_errors_in_another():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 3))
    Y = X[:, :2] + 0.1 * rng.normal(size=(300, 2))
    Y[:3, 0] += 5
    stretched = Y * [1, 1e4]
    even, uneven = (SeverRegressor(random_state=0).fit(X, targets) for targets in (Y, stretched))
    np.testing.assert_allclose(uneven.outlier_scores_, even.outlier_scores_)
    np.testing.assert_array_equal(np.flatnonzero(uneven.screen(X, stretched).suspect), [0, 1, 2])


def test_a_row_is_judged_alike_in_any_company(samples, model):
    X, y, _ = samples
    y = y + 10 * (np.arange(len(y)) > 100)
    together = model.screen(X, y)
    for row in (0, 50, 200):
        alone = model.screen(X[row : row + 1], y[row : row + 1])
        assert alone.scores[0] == pytest.approx(together.scores[row])
        assert alone.suspect[0] == (row != 50)
        assert alone.verdict in alone.to_html()
    assert [(group.size, "above" in group.reason) for group in together.suspect_groups] == [
        (299, True),
        (20, False),
    ]


def test_trusted_rows_are_never_suspect(samples, model):
    X, y, _ = samples
    assert list(np.flatnonzero(model.screen(X, y, trusted=np.arange(18)).suspect)) == [18, 19]


def test_wrong_labels_are_grouped_by_what_they_are_taken_for():
    rng = np.random.default_rng(0)
    centers, labels = 6 * np.eye(3), np.array(["a", "b", "c"])
    X = np.tile(centers, (100, 1)) + rng.normal(size=(300, 3))
    model = SeverClassifier(LogisticRegression(), random_state=0).fit(X, np.tile(labels, 100))
    screened = model.screen(centers[[0, 1, 1, 2, 2]], ["a", "a", "a", "c", "b"])
    assert list(screened.groups) == [-1, 0, 0, -1, 1]
    assert (
        screened.suspect_groups[0].reason == 'The label is "a", and the model is confident of "b".'
    )
    with pytest.raises(ValueError, match="'d' is not one of the model's classes"):
        model.screen(centers, ["a", "b", "d"])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda y: y[:5], "400 rows and y has 5"),
        (lambda y: y.mask(y > 20), "missing values"),
        (lambda y: y.mask(y > 20, np.inf), "infinity"),
        (lambda y: np.column_stack([y, y]), "2 columns and the model predicts 1"),
    ],
)
def test_unusable_targets_are_refused(samples, model, change, cause):
    X, y, _ = samples
    with pytest.raises(ValueError, match=cause):
        model.screen(X, change(y))
