"""What the adapters must read from the private attributes of fitted scikit-learn models."""

from copy import copy
from typing import Any

import numpy as np

from sever._common.types import Ints


def svm_gamma(model: Any) -> float:
    """The kernel coefficient that ``gamma="scale"`` or ``"auto"`` came to."""
    return float(model._gamma)


def histogram_leaves(model: Any, X: Any, n_trees: int) -> Ints:
    """Each row's leaf in the first trees of a histogram booster, which has no ``apply``."""
    X = model._preprocess_X(X, reset=False)
    trees = [copy(tree) for stage in model._predictors[:n_trees] for tree in stage][:n_trees]
    for tree in trees:
        # A tree whose nodes hold their own numbers predicts the leaf.
        tree.nodes = tree.nodes.copy()
        tree.nodes["value"] = np.arange(len(tree.nodes))
    leaves = np.zeros((len(X), len(trees)), order="F")
    model._predict_iterations(X, [trees], leaves, is_binned=False, n_threads=1)
    return leaves.astype(np.intp)
