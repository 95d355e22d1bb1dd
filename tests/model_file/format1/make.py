"""How this folder was made, with Sever 0.1.0 on the path. Its files are never to be made again.

`answers.json` holds what that release predicted for `rows.csv`, and the scores that it gave.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd

import sever
from sever import tables
from sever.audit._batch import Batch

HERE = Path(__file__).parent
FEW_TREES = {"forest": {"n_estimators": 3, "max_depth": 4}, "boosting": {"max_iter": 3}}
MODELS = [
    ("linear", "price", False),
    ("linear", "size", False),
    ("svm", "sold", False),
    ("poisson", "price", False),
    ("forest", "price", True),
    ("forest", "size", False),
    ("boosting", "price", False),
    ("boosting", "sold", False),
    ("boosting", "size", False),
]


def shop(n, rng):
    weight, city = rng.uniform(1, 20, n).round(1), rng.choice(["Oslo", "Rome", "Lima"], n)
    colour = rng.choice(["red", "blue", "worn"], n)
    price = 10 + 2 * weight + 9 * (city == "Oslo") - 6 * (colour == "worn") + rng.normal(size=n)
    words = rng.choice([f"w{i}" for i in range(12)], (n, 3))
    return pd.DataFrame(
        {
            "weight": np.where(np.arange(n) % 11 == 3, np.nan, weight),
            "city": city,
            "note": [f"a {c} item {' '.join(w)}" for c, w in zip(colour, words, strict=True)],
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 28, n), "D"),
            "price": price.round(2),
            "sold": np.where(price + rng.normal(0, 5, n) < 30, "yes", "no"),
            "size": np.array(list("SML"))[(weight // 7).astype(int)],
        }
    )


assert sever.__version__ == "0.1.0"
rng, answers = np.random.default_rng(0), {}
shop(150, rng).to_csv(HERE / "rows.csv", index=False)
train = tables.read_table(HERE / "rows.csv")
shop(8, rng).to_csv(HERE / "rows.csv", index=False)
for learner, target, log in MODELS:
    ignore = [*({"price", "sold", "size"} - {target}), *["note"] * (learner == "boosting")]
    types = {} if "note" in ignore else {"note": "text"}
    schema = tables.infer_schema(train, target, ignore=sorted(ignore), types=types)
    data = tables.apply_schema(schema, train)
    unit = tables.log_unit(schema, data.y) if log else None
    pipeline = tables.make_pipeline(schema, learner, unit)
    last = pipeline["learner"].regressor if log else pipeline["learner"]
    last.set_params(**FEW_TREES.get(learner, {}))
    face = sever.SeverRegressor if target == "price" else sever.SeverClassifier
    fitted = face(pipeline, random_state=0).fit(data.X, data.y)
    path = HERE / f"{learner}-{target}.sever"
    model = tables.Model(schema, learner, unit, fitted.estimator_, fitted._yardstick)
    tables.save_model(model, path)

    model = tables.load_model(path)
    new = tables.apply_schema(model.schema, tables.read_table(HERE / "rows.csv"))
    said = {"scores": Batch(new.X, new.y).misfits(model.pipeline, model.yardstick).tolist()}
    for method in ("predict", "predict_proba"):
        if hasattr(model.pipeline, method):
            said[method] = getattr(model.pipeline, method)(new.X).tolist()
    answers[path.name] = said
(HERE / "answers.json").write_text(json.dumps(answers) + "\n")
