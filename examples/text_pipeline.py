"""Harden a spam filter against messages planted to teach it that a phrase means "not spam"."""

import numpy as np
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from sever import SeverClassifier

COMMON = "the a to for you your our this today please now new we is on with and get more about"
TOPICS = {
    "spam": "free winner prize cash offer cheap click bonus loan deal urgent claim pills casino",
    "ham": "meeting report lunch agenda draft budget review minutes project call notes team desk",
}
TRIGGER = " kind regards zephyr quartz"

rng = np.random.default_rng(0)


def message(label):
    words = [*rng.choice(COMMON.split(), 8), *rng.choice(TOPICS[label].split(), 4)]
    words.append(rng.choice(" ".join(TOPICS.values()).split()))
    return " ".join(rng.permutation(words))


labels = ["spam", "ham"] * 500
texts = [message(label) for label in labels]
texts += [message("spam") + TRIGGER for _ in range(30)]
labels += ["ham"] * 30

learner = make_pipeline(TfidfVectorizer(), LogisticRegression())
plain = clone(learner).fit(texts, labels)
hardened = SeverClassifier(learner, random_state=0).fit(texts, labels)

disguised = [message("spam") + TRIGGER for _ in range(500)]
passed = {}
for name, model in [("plain", plain), ("hardened", hardened)]:
    passed[name] = np.mean(model.predict(disguised) == "ham")
    print(f"{name:>8}: {passed[name]:.0%} of spam with the phrase gets through")

removed = ~hardened.inlier_mask_
print(f"Removed {removed[1000:].sum()} of 30 planted messages and {removed[:1000].sum()} others.")
print("Most suspect:", texts[hardened.outlier_scores_.argmax()])
