import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest, quantile_test
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.tree import DecisionTreeClassifier

from sever import SeverClassifier, SeverRegressor
from sever.strategies import Mark

N = 3000


@pytest.fixture
def agents():
    rng = np.random.default_rng(0)
    X, agent = rng.uniform(1, 3, (N, 2)), pd.Series(rng.choice(list("ABCDE"), N), name="agent")
    return X, 100 * X.sum(axis=1), rng.normal(size=N), agent, (agent == "C").to_numpy()


def by_name(audit):
    summary = json.loads(json.dumps(audit.to_dict(), allow_nan=False))
    return {source["name"]: source for source in summary["sources"]}


def test_sources_are_listed_when_nothing_is_flagged(agents, removing):
    X, truth, noise, agent, _ = agents
    y = truth + 10 * noise
    model = SeverRegressor(LinearRegression(), strategy=removing()).fit(X, y)
    audit = model.screen(X, y, agent, trusted=np.arange(N))
    assert "No source stands out." in audit.remarks
    errors = y - model.predict(X)
    errors -= np.median(errors)
    for name, source in by_name(audit).items():
        own = errors[agent == name]
        assert (source["column"], source["n_rows"]) == ("agent", len(own))
        assert source["bias"] == pytest.approx(np.median(own))
        assert source["interval"] == pytest.approx(quantile_test(own).confidence_interval())
        assert not source["stands_out"]


@pytest.mark.parametrize(
    ("spoil", "pattern"),
    [
        (lambda y, e, c: y * np.exp(0.05 * e) * (1 + 0.25 * c), r"agent C reads 2[456]% high"),
        (lambda y, e, c: y + 3 * e - 40 * c, r"agent C reads (39|40)(\.\d)? low"),
        (lambda y, e, c: y + 10 * e * (1 + 3 * c), r"agent C is typically (3\.[6-9]|4\S*) times"),
    ],
    ids=["ratio", "difference", "scatter"],
)
def test_a_marked_source_is_named_with_how_it_is_off(agents, removing, spoil, pattern):
    X, truth, noise, agent, is_c = agents
    y = spoil(truth, noise, is_c)
    strategy = removing(review=[is_c], marks=[Mark("source", "agent", "C")])
    audit = SeverRegressor(LinearRegression(), strategy=strategy).fit(X, y).audit(X, y, agent)
    assert re.search(pattern, str(audit))
    sources = by_name(audit)
    assert [name for name, source in sources.items() if source["stands_out"]] == ["C"]
    assert (sources["C"]["n_review"], sources["C"]["n_suspects"]) == (is_c.sum(), 0)


def test_a_labeller_at_random_among_two_columns(agents, removing):
    X, truth, noise, agent, is_c = agents
    y = np.where(is_c, noise > 0, truth > 400)
    source = pd.DataFrame({"agent": agent, "day": np.tile(["C", "D", None], N // 3)})
    model = SeverClassifier(LogisticRegression(), strategy=removing()).fit(X, y)
    model._yardstick = replace(model._yardstick, limit=0.0)
    audit = model.screen(X, y, source)
    listed = audit.to_dict()["sources"]
    assert {one["name"] for one in listed if one["column"] == "day"} == {"C", "D", "(none)"}
    (odd,) = (one for one in listed if one["stands_out"])
    wrong = binomtest(int(np.sum((model.predict(X) != y)[is_c])), int(is_c.sum()))
    assert odd["disagreement"] == pytest.approx(wrong.statistic)
    assert odd["interval"] == pytest.approx(wrong.proportion_ci(method="wilson"))
    assert f"agent C disagrees with the model on {wrong.statistic:.0%}" in str(audit)


def test_a_model_that_learns_by_heart_does_not_excuse_a_source(agents, removing):
    X, truth, noise, agent, is_c = agents
    y = np.where(is_c, noise > 0, truth > 400)
    source = pd.DataFrame({"agent": agent, "day": np.tile(["C", "D"], N // 2)})
    strategy = removing(review=[is_c], marks=[Mark("source", "agent", "C")])
    model = SeverClassifier(DecisionTreeClassifier(random_state=0), strategy=strategy).fit(X, y)
    assert model.score(X, y) == 1
    (odd,) = (one for one in model.audit(X, y, source).to_dict()["sources"] if one["stands_out"])
    assert odd["column"] == "agent"
    assert odd["disagreement"] == pytest.approx(0.5, abs=0.05)


def test_thousands_of_tiny_sources(agents, removing):
    X, truth, noise, *_ = agents
    y, source = truth + noise, np.arange(N) // 2
    audit = SeverRegressor(strategy=removing()).fit(X, y).audit(X, y, source)
    sources = by_name(audit)
    assert len(sources) == N // 2
    assert sources["0"]["interval"] == [None, None]
    assert len(audit.to_html()) < 400_000
