"""How this folder was made, with Sever 0.1.0 on the path. Its files are never to be made again.

scikit-learn does not promise to load an earlier release's pickles. So each pipeline of its own is
left out, as a persistent id that says which rows it was fitted on, for the test to fit it again.
All else is as `pickle.dump` writes it.
"""

import pickle
from pathlib import Path

import numpy as np
from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline

import sever
from sever.strategies import Adaptive, PaperFilter, RandomizedFilter, Ransac

HERE = Path(__file__).parent


def loss(f, y):
    return (f - y) ** 2 / 2


def derivative(f, y):
    return f - y


MODELS = {
    "regressor": sever.SeverRegressor(random_state=0),
    "classifier": sever.SeverClassifier(random_state=0),
    "regressor-adaptive": sever.SeverRegressor(strategy=Adaptive(max_rounds=2), random_state=0),
    "classifier-adaptive": sever.SeverClassifier(strategy=Adaptive(3), random_state=0),
    "regressor-paper": sever.SeverRegressor(strategy=PaperFilter(), contamination=0.1),
    "classifier-paper": sever.SeverClassifier(strategy=PaperFilter(), contamination=0.1),
    "regressor-randomized": sever.SeverRegressor(strategy=RandomizedFilter(1.0), random_state=0),
    "regressor-ransac": sever.SeverRegressor(strategy=Ransac(n_trials=5), random_state=0),
    "glm-regressor": sever.GLMRegressor(loss, derivative),
    "glm-classifier": sever.GLMClassifier(loss, derivative),
    "regressor-glm": sever.SeverRegressor(sever.GLMRegressor(loss, derivative), random_state=0),
}


class WithoutPipelines(pickle.Pickler):
    def persistent_id(self, obj):
        if isinstance(obj, Pipeline):
            return is_classifier(obj), X[model.inlier_mask_], y[model.inlier_mask_]
        return None


assert sever.__version__ == "0.1.0"
rng = np.random.default_rng(0)
X = rng.normal(size=(100, 2))
X[:3] = [[2.5, -2.5], [2.0, -3.0], [3.0, -2.0]]
signal, planted = X @ [2.0, -1.0], np.arange(100) < 3
numbers = signal + 0.1 * rng.normal(size=100) - 40 * planted
labels = np.where((signal > 0) & ~planted, "yes", "no")
for name, model in MODELS.items():
    y = labels if is_classifier(model) else numbers
    said = {"model": model.fit(X, y), "X": X, "y": y, "predictions": model.predict(X)}
    if hasattr(model, "screen"):
        said["scores"] = model.screen(X, y).scores
    with (HERE / f"{name}.pickle").open("wb") as file:
        WithoutPipelines(file, protocol=4).dump(said)
