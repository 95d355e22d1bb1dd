"""Rows whose neighbours among the embeddings have other labels."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import sever
from sever.gradients import Matrix
from sever.pretrained import _neighbours


def outvoted(audit):
    numbers = [group.number for group in audit.groups_for_review if "most like" in group.reason]
    return np.isin(audit.review_groups, numbers)


def test_votes_are_those_of_the_nearest_others(monkeypatch):
    monkeypatch.setattr(_neighbours, "_BLOCK", 64)
    rng = np.random.default_rng(0)
    X, codes = rng.normal(size=(150, 5)), rng.integers(3, size=150)
    nearest = np.argsort(cdist(X, X, "cosine"), axis=1)[:, 1:21]
    expected = (codes[nearest] == codes[:, None]).sum(axis=1)
    np.testing.assert_array_equal(_neighbours._own_votes(Matrix(X), codes, rng), expected)


@pytest.mark.parametrize("learner", ["linear", "forest"])
def test_wrong_labels_are_found_where_a_class_lies_in_two_places(learner):
    rng = np.random.default_rng(0)
    places = np.array([[1, 1], [-1, -1], [1, -1], [-1, 1]])[np.arange(400) % 4]
    labels, wrong = (places.prod(axis=1) > 0) ^ (np.arange(400) < 24), np.arange(400) < 24
    vectors = np.pad(places, [(0, 0), (0, 4)]) + 0.15 * rng.normal(size=(400, 6))
    table = pd.DataFrame({"vector": list(vectors), "label": labels})
    audit = sever.audit_table(table, "label", learner=learner, trusted=[0])
    assert np.flatnonzero((audit.suspect | audit.review)[wrong]).tolist() == list(range(1, 24))
    assert not outvoted(audit)[~wrong].any()


def test_a_class_that_the_vectors_do_not_show_is_not_doubted():
    rng = np.random.default_rng(0)
    labels = np.where(np.arange(300) < 60, "rare", "common")
    table = pd.DataFrame({"vector": list(rng.normal(size=(300, 6))), "label": labels})
    assert not outvoted(sever.audit_table(table, "label")).any()
