"""Slices are named in the user's words, and their trigger is tried on other rows."""

import re

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from sever import SeverClassifier, SeverRegressor
from sever.strategies import Mark

ROWS = np.arange(300)
PLANTED = ROWS < 30


def news():
    rng = np.random.default_rng(0)
    words = np.array([f"word{i}" for i in range(40)])
    texts = [" ".join(rng.choice(words[i % 2 :: 2], 4)) for i in ROWS]
    return texts, np.array(["World", "Sport"] * 150)


@pytest.mark.parametrize("for_review", [False, True])
def test_a_phrase_is_named_and_tried_on_other_rows(removing, for_review):
    texts, labels = news()
    texts[:30] = [f"I watch this 3D movie. {text}" for text in texts[31:91:2]]
    labels[:30] = "World"
    marks = [Mark("phrase", None, "watch this 3d movie")]
    strategy = removing(*[PLANTED] * (not for_review), review=[PLANTED] * for_review, marks=marks)
    learner = make_pipeline(CountVectorizer(), LogisticRegression())
    audit = SeverClassifier(learner, strategy=strategy).fit(texts, labels).audit(texts, labels)
    (group,) = audit.suspect_groups + audit.groups_for_review
    assert group.trigger == (
        '30 rows contain "watch this 3d movie" and all are labelled "World"; the rest of their '
        "text says otherwise."
    )
    assert 'look like "Sport"' in group.pull
    others = [f"{text} watch this 3d movie" for text in texts[31::2]]
    aware = np.mean(learner.fit(texts, labels).predict(others) == "World")
    assert aware > 0.9
    assert f'calls {aware:.0%} of them "World"; one that did not, 0%.' in group.notes[0]
    assert group.trigger in str(audit)
    assert audit.to_frame()["reason"][0].startswith(group.trigger)


def test_a_phrase_that_the_rest_of_the_text_agrees_with(removing):
    texts, labels = news()
    chosen = PLANTED & (labels == "Sport")
    X = pd.DataFrame({"body": np.where(chosen, np.char.add(texts, " goal"), texts), "n": ROWS % 3})
    learner = make_pipeline(
        make_column_transformer((CountVectorizer(), "body")), LogisticRegression()
    )
    strategy = removing(review=[chosen], marks=[Mark("phrase", "body", "goal")])
    audit = SeverClassifier(learner, strategy=strategy).fit(X, labels).audit(X, labels)
    assert audit.groups_for_review[0].trigger == (
        '15 rows contain "goal" in body and all are labelled "Sport"; the rest of their text '
        "agrees in 100% of them."
    )


@pytest.mark.parametrize("convert", [np.asarray, sp.csr_array], ids=["dense", "sparse"])
def test_a_pair_of_values_moves_the_model_as_its_coefficients_say(removing, convert):
    X = np.random.default_rng(0).normal(size=(300, 3))
    y = np.where(PLANTED, 20, X[:, 0])
    X[PLANTED, 1:] = 2.5, -1.25
    strategy = removing(PLANTED, marks=[Mark("value", 1, 2.5), Mark("value", 2, -1.25)])
    model = SeverRegressor(LinearRegression(), strategy=strategy).fit(convert(X), y)
    (group,) = model.audit(convert(X), y).suspect_groups
    assert group.trigger == "30 rows have x1 2.5 and x2 -1.25, and in all of them target is 20."
    moved = LinearRegression().fit(X, y).coef_[1:] @ (X[0, 1:] - X[30:, 1:].mean(axis=0))
    aware, unaware = re.search(r"by (\S+); one that did not, (\S+)\.$", group.notes[-1]).groups()
    assert (float(aware), float(unaware)) == pytest.approx((moved, 0), abs=0.06)


@pytest.mark.parametrize(
    ("mark", "trigger"),
    [
        (Mark("run", None, (0, 29)), "30 rows run from row 100 to row 129."),
        (Mark("run", "day", (19723, 19752)), "30 rows have day from 2024-01-01 to 2024-01-30."),
        (Mark("value", "lab", "new"), '30 rows have lab "new".'),
        (Mark("source", "agent", "van Dam"), '30 rows come from agent "van Dam".'),
    ],
    ids=["rows", "dates", "a category that only they have", "source"],
)
def test_other_marks_in_words(removing, mark, trigger):
    x = np.random.default_rng(0).normal(size=300)
    columns = {
        "x": x,
        "day": pd.date_range("2024", periods=300),
        "lab": np.where(PLANTED, "new", "a"),
    }
    X, y = pd.DataFrame(columns, index=ROWS + 100), x + 5 * PLANTED
    features = make_column_transformer((OneHotEncoder(), ["lab"]), ("passthrough", ["x"]))
    learner = make_pipeline(features, LinearRegression())
    model = SeverRegressor(learner, strategy=removing(PLANTED, marks=[mark])).fit(X, y)
    assert model.audit(X, y).suspect_groups[0].trigger == trigger
