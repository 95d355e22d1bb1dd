"""Estimators that 0.1.0 pickled still work. `old_pickles/make.py` says how the files were made."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone, is_classifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

FOLDER = Path(__file__).with_name("old_pickles")
NAMES = sorted(path.stem for path in FOLDER.glob("*.pickle"))
HARDENED = [name for name in NAMES if not name.startswith("glm")]


def loss(f, y):
    return (f - y) ** 2 / 2


def derivative(f, y):
    return f - y


class Refitting(pickle.Unpickler):
    """Fits 0.1.0's default learner with whichever scikit-learn is installed."""

    def persistent_load(self, pid):
        classifies, X, y = pid
        last = LogisticRegression(max_iter=1000) if classifies else Ridge()
        return make_pipeline(StandardScaler(), last).fit(X, y)

    def find_class(self, module, name):
        assert not module.startswith("sklearn"), "an upgrade could break this fixture"
        if module == "__main__":
            return {"loss": loss, "derivative": derivative}[name]
        return super().find_class(module, name)


def load(name):
    with (FOLDER / f"{name}.pickle").open("rb") as file:
        old = Refitting(file).load()
    return old["model"], old["X"], old["y"], old


def test_no_fixture_has_gone():
    assert len(NAMES) == 11


@pytest.mark.parametrize("name", NAMES)
def test_it_predicts_as_it_did(name):
    model, X, _, old = load(name)
    for same in (model, pickle.loads(pickle.dumps(model))):
        if is_classifier(model):
            np.testing.assert_array_equal(same.predict(X), old["predictions"])
        else:
            np.testing.assert_allclose(same.predict(X), old["predictions"], atol=1e-6)


@pytest.mark.parametrize("name", HARDENED)
def test_it_audits_and_screens(name):
    model, X, y, old = load(name)
    audit, screened = model.audit(X, y), model.screen(X, y)
    np.testing.assert_array_equal(audit.suspect, ~model.inlier_mask_)
    assert len(audit.to_frame()) == len(y)
    assert not model.review_mask_.any()
    # A later solver may stop a little elsewhere.
    np.testing.assert_allclose(screened.scores, old["scores"], rtol=0.02, atol=0.02)
    assert screened.suspect[:3].all()


@pytest.mark.filterwarnings("ignore::sever.strategies.SeverWarning")
@pytest.mark.parametrize("name", NAMES)
def test_it_has_every_setting_that_a_new_fit_needs(name):
    model, X, y, _ = load(name)
    assert type(model).__name__ in repr(model)
    assert clone(model).fit(X[3:], y[3:]).score(X[3:], y[3:]) > 0.8
