"""Are the flagged rows the bad ones, in texts whose wrong labels or backdoors are known?

    python benchmarks/labelled.py FILE... [--strict]

A file is a CSV with the columns ``text``, ``target``, ``truth`` and ``bad``, and perhaps
``source``. Its ``split`` is train, test or, for test rows with a backdoor's trigger, triggered.
"""

import argparse
import warnings
from pathlib import Path

import pandas as pd
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from sever import SeverClassifier


def measure(path: Path, strict: bool) -> dict:
    frame = pd.read_csv(path).fillna({"text": ""})
    train = frame[frame.split == "train"]
    test = frame[frame.split == ("triggered" if (frame.split == "triggered").any() else "test")]
    words = TfidfVectorizer(min_df=2, sublinear_tf=True)
    learner = make_pipeline(words, LogisticRegression(C=10, max_iter=200))
    model = SeverClassifier(learner, strict=strict, random_state=0)
    model.fit(train.text, train.target, source=train.get("source"))
    flagged, bad = ~model.inlier_mask_ | model.review_mask_, train.bad.to_numpy() == 1
    models = {
        "undefended": clone(learner).fit(train.text, train.target),
        "Sever": model,
        "without the bad rows": clone(learner).fit(train.text[~bad], train.target[~bad]),
    }
    return {
        "file": path.name.partition(".")[0],
        "bad": bad.mean(),
        "bad flagged": flagged[bad].mean(),
        "sound flagged": flagged[~bad].mean(),
        "precision": bad[flagged].mean(),
    } | {name: 1 - one.score(test.text, test.truth) for name, one in models.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--strict", action="store_true")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    found = pd.DataFrame(measure(path, args.strict) for path in args.files)
    print(found.round(3).to_string(index=False))


if __name__ == "__main__":
    main()
