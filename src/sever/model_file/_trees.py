"""Forests and boosted trees in skops' format, which runs no code when it is loaded."""

import io
import json
import re
import zipfile
from copy import copy
from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from sever._common.types import Ints

# What these learners hold beyond the types that skops trusts by itself.
_ALLOWED = [
    "numpy.dtype",
    "sklearn.tree._tree.Tree",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
]
# skops trusts much more by itself, such as random generators, whose set-up can take any time.
_MODULES = re.compile(r"builtins|numpy|sklearn\.(_loss|ensemble|tree|preprocessing)\.[\w.]+")


def dump_trees(learner: Any) -> bytes:
    import skops.io

    learner = copy(learner)
    vars(learner).pop("_feature_subsample_rng", None)  # only further fitting would use it
    return bytes(skops.io.dumps(learner))


def load_trees(data: bytes, expected: type[Any]) -> Any:
    """Rebuild a learner of the expected class, or raise."""
    import skops.io

    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        check_stored(archive, len(data))
        json.loads(archive.read("schema.json"), object_hook=_check_module)
    learner: Any = skops.io.loads(data, trusted=_ALLOWED)
    if learner.__class__ is not expected:
        raise ValueError(f"it holds a {type(learner).__name__}")
    # Compiled code follows a tree's pointers unchecked, so a wrong one would crash it or loop.
    if issubclass(expected, RandomForestClassifier | RandomForestRegressor):
        learner.n_jobs = None
        for tree in (member.tree_ for member in learner.estimators_):
            if not 0 <= tree.max_depth < tree.node_count == tree.capacity:
                raise ValueError("a tree has the wrong size")
            splits = np.flatnonzero(tree.children_left != -1)
            pointers = tree.children_left, tree.children_right, tree.feature
            _check_splits(splits, *pointers, learner.n_features_in_)
    else:
        for nodes in (tree.nodes for trees in learner._predictors for tree in trees):
            if not len(nodes) or nodes["is_categorical"].any() or learner._preprocessor:
                raise ValueError("a tree is of the wrong kind")
            pointers = nodes["left"], nodes["right"], nodes["feature_idx"]
            _check_splits(np.flatnonzero(nodes["is_leaf"] == 0), *pointers, learner.n_features_in_)
    return learner


def check_stored(archive: zipfile.ZipFile, size: int) -> None:
    """Refuse an archive that unpacks to more than its own size, which no model file does."""
    members = archive.infolist()
    if any(m.compress_type for m in members) or sum(m.file_size for m in members) > size:
        raise ValueError("it was packed again")


def _check_module(node: dict[str, Any]) -> None:
    if not _MODULES.fullmatch(module := node.get("__module__", "builtins")):
        raise ValueError(f"it needs {module}")


def _check_splits(splits: Ints, left: Ints, right: Ints, feature: Ints, n_features: int) -> None:
    children = np.stack([left[splits], right[splits]])
    leads_down = (splits < children) & (children < len(left))
    if not (leads_down.all() and np.all((feature[splits] >= 0) & (feature[splits] < n_features))):
        raise ValueError("a tree points outside itself")
