"""The cell at fault is named, with its likely value, and no cell is blamed on a guess."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

from sever import SeverClassifier, SeverRegressor
from sever.audit._spelling import is_misspelling

ROWS = np.arange(600)


@pytest.fixture
def houses():
    """The first house was built in 1987, has 142 square metres and 3 bedrooms, and cost 171,300."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "built": rng.integers(1900, 2010, 600),
            "area": rng.uniform(60, 300, 600).round(1),
            "bedrooms": rng.integers(1, 7, 600),
            "lot": np.exp(rng.normal(7, 1.5, 600)).round(),
        }
    )
    table.loc[0, ["built", "area", "bedrooms"]] = 1987, 142.0, 3
    noise = rng.normal(0, 3000, 600) * (ROWS > 0)
    return table.assign(price=(900 * table["area"] + 500 * (table["built"] - 1900) + noise).round())


def audit_of(table, strategy):
    X, y = table.drop(columns="price"), table["price"]
    return SeverRegressor(LinearRegression(), strategy=strategy).fit(X, y).audit(X, y)


@pytest.mark.parametrize(
    ("cells", "reason"),
    [
        ({"built": 19887}, "built is 19887; it should probably be 1987 (a digit too many)"),
        ({"built": 9187}, "built is 9187; it should probably be 1987 (two digits swapped)"),
        ({"area": 1420}, "area is 1420; it should probably be 142 (off by a factor of 10)"),
        ({"area": 0.142}, "it should probably be 142 (off by a factor of 1,000)"),
        ({"area": -142}, "it should probably be 142 (the wrong sign)"),
        ({"area": -9999}, "probably a placeholder; the rest of the row suggests about 14"),
        ({"area": 1987, "built": 142}, "built is 142 and area is 1987: the two were probably swap"),
        ({"price": 1_713_000}, "it should probably be 171300 (off by a factor of 10)"),
        ({"price": 0}, "price is 0, probably a placeholder; the rest of the row suggests about 17"),
        ({"bedrooms": 33}, "bedrooms is 33; it should perhaps be 3 (a digit too many)"),
        ({"lot": -1}, "lot is -1, probably a placeholder."),
        # Within the range, 250 would be the obvious guess, and the price rules it out.
        ({"area": 2500}, "area is 2500, far outside its usual 60"),
        ({"lot": 9_000_000}, "lot is 9000000; it should perhaps be 9000"),
        # The model is indifferent, and several powers of ten are possible.
        ({"lot": 2_000_000}, "lot is 2000000, far outside its usual"),
    ],
    ids=lambda value: str(value) if isinstance(value, dict) else "",
)
def test_the_cell_and_its_likely_value(houses, removing, cells, reason):
    for name, value in cells.items():
        houses.loc[0, name] = value
    before = houses.copy()
    audit = audit_of(houses, removing(ROWS == 0))
    assert reason in audit.to_frame()["reason"][0]
    assert f"In row 0, {audit.to_frame()['reason'][0]}" in str(audit)
    pd.testing.assert_frame_equal(houses, before)


def test_a_row_for_review_is_blamed_although_the_model_learned_from_it(houses, removing):
    houses.loc[0, "built"] = 19887
    reason = audit_of(houses, removing(review=[ROWS == 0])).to_frame()["reason"][0]
    assert reason.startswith("built is 19887;")
    assert "1987" in reason


def test_misses_that_no_slip_explains_keep_their_groups_reason(houses, removing):
    houses.loc[:29, "price"] += np.linspace(30_000, 90_000, 30).round()
    # The next value of a heavy tail is not absurd.
    houses.loc[1, "lot"] = 2.5 * houses["lot"].max()
    assert set(audit_of(houses, removing(ROWS < 30)).to_frame()["reason"][:30]) == {"Reason 0."}


def test_a_factor_that_fits_few_rows_of_a_group_is_chance(removing):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"area": rng.uniform(1, 100, 600)})
    truth = (1000 * table["area"] + rng.normal(0, 300, 600)).clip(500).round()
    table["area"], truth[:20] = table["area"].mask(ROWS < 20, 50.0), 50_000
    for wrong, n_blamed in [(np.full(20, 5000), 20), (np.linspace(5000, 24_000, 20), 0)]:
        table["price"] = np.append(wrong, truth[20:])
        reasons = audit_of(table, removing(ROWS < 20)).to_frame()["reason"]
        assert reasons.str.contains("perhaps be 50000").sum() == n_blamed


def test_a_model_that_learns_by_heart_can_confirm_a_value(houses, removing):
    houses.loc[0, "price"] *= 100
    X, y = houses[["built", "area"]], houses["price"]
    model = SeverRegressor(DecisionTreeRegressor(random_state=0), strategy=removing(ROWS == 0))
    assert "be 171300 (off by" in model.fit(X, y).audit(X, y).to_frame()["reason"][0]


def test_a_vague_model_confirms_no_factor(removing):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"area": rng.uniform(size=600), "price": rng.exponential(100, 600)})
    table.loc[:1, "price"] = 600, 900
    assert set(audit_of(table, removing(ROWS < 2)).to_frame()["reason"][:2]) == {"Reason 0."}


def test_a_misspelt_label_is_named_where_the_model_agrees(removing):
    X = np.random.default_rng(0).normal(size=(600, 2))
    X[:3, 0] = 2, -2, -2
    y = pd.Series(np.where(X[:, 0] > 0, "cardiology", "pneumology"), name="ward")
    y[:3] = "cardoilogy", "Pneumology ", "cardiolog"
    learner = make_pipeline(StandardScaler(), LogisticRegression())
    model = SeverClassifier(learner, strategy=removing(review=[ROWS < 3])).fit(X, y)
    assert list(model.audit(X, y).to_frame()["reason"][:3]) == [
        'ward is "cardoilogy", as in only 1 row; it should probably be "cardiology".',
        'ward is "Pneumology ", as in only 1 row; it should probably be "pneumology".',
        "Doubt 0.",
    ]


@pytest.mark.parametrize(
    ("a", "b"), [("inactive", "active"), ("class 10", "class 11"), ("A", "B"), ("male", "female")]
)
def test_labels_that_are_alike_but_not_misspelt(a, b):
    assert not is_misspelling(a, b)


@pytest.mark.parametrize(
    ("price", "for_review", "is_blamed"),
    [(800_000, False, True), (800_000, True, False), (800_003, False, False)],
    ids=["removed", "only for review", "a tenth has more decimals than any price"],
)
def test_a_factor_in_a_target_within_its_range(removing, price, for_review, is_blamed):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"area": np.append(80, rng.uniform(20, 900, 599))})
    table["price"] = np.append(price, 1000 * table["area"][1:] + rng.normal(0, 3000, 599)).round()
    strategy = removing(review=[ROWS == 0]) if for_review else removing(ROWS == 0)
    assert ("factor of 10" in audit_of(table, strategy).to_frame()["reason"][0]) == is_blamed


def test_a_group_is_shown_by_its_commonest_slip(houses, removing):
    houses.loc[:19, "price"] *= np.where(ROWS[:20] < 5, 4321, 100)
    notes = audit_of(houses, removing(ROWS < 20)).suspect_groups[0].notes
    assert all("factor of 100" in note for note in notes[:3])
