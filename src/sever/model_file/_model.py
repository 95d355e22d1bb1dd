"""A fitted model of a table, reduced to what its file holds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from sklearn.pipeline import Pipeline

from sever.model_file._features import StoredFeatures, stand_in
from sever.model_file._fixed import Arrays
from sever.model_file._learners import on_log_scale
from sever.model_file._predictors import (
    StoredClassifier,
    StoredLearner,
    StoredRegressor,
    learner_arrays,
)
from sever.model_file._profile import Profile
from sever.strategies import Yardstick
from sever.tables import Schema


@dataclass(frozen=True)
class EncoderRecord:
    """The pretrained model that turned some of a file's columns into embeddings.

    Attributes
    ----------
    model : str
        Its name or folder. Loading the file does not load it.
    columns : tuple of str
    kind : {"text", "image"}
    signature : tuple of float
        The start of its vector for a fixed input, which shows if the name has other weights now.
    """

    model: str
    columns: tuple[str, ...]
    kind: str
    signature: tuple[float, ...]


@dataclass(eq=False)
class Model:
    """All that is needed to predict for a later file, or to screen it.

    Attributes
    ----------
    schema : Schema
    learner, log_unit
        The arguments of `make_pipeline`.
    pipeline : Pipeline
        Given as what that returned, fitted on the kept rows. It is kept as stored predictors under
        the same step names, so a model answers alike before it is saved and after.
    yardstick : Yardstick
    id_column : str or None
        The user's column of row ids.
    profile : Profile or None
        Format 1 has none.
    encoder : EncoderRecord or None
    """

    schema: Schema
    learner: str
    log_unit: float | None
    pipeline: Pipeline
    yardstick: Yardstick
    id_column: str | None = None
    profile: Profile | None = None
    encoder: EncoderRecord | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.features, StoredFeatures):
            features = StoredFeatures.of(self.schema, self.features)
            self.pipeline = _pipeline_of(features, self.learner, self.predictor, self.log_unit)
        # A class whose rows were all dropped is as new to the model as one that it never met.
        known = tuple(name for name in self.schema.target.classes if name in self.predictor.classes)
        self.schema = replace(self.schema, target=replace(self.schema.target, classes=known))

    @property
    def features(self) -> StoredFeatures:
        """The pipeline's first step."""
        return self.pipeline["features"]

    @property
    def predictor(self) -> StoredLearner:
        """The pipeline's last step, without any change of the target's scale around it."""
        last = self.pipeline["learner"]
        return last if self.log_unit is None else last.regressor_


def stored_pipeline(
    features: StoredFeatures,
    name: str,
    arrays: Arrays,
    classes: Sequence[str],
    log_unit: float | None,
) -> Pipeline:
    """Put stored features and a learner's arrays together. Parts that do not fit raise."""
    row = features.transform(stand_in(features.schema))
    learner = (StoredClassifier if classes else StoredRegressor)(
        name, arrays, row.shape[1], classes
    )
    # Neither the logarithm nor a stored learner takes anything from this fit.
    last = on_log_scale(learner, log_unit).fit(row, [0.0])
    return Pipeline([("features", features), ("learner", last)])


def _pipeline_of(
    features: StoredFeatures, name: str, learner: Any, log_unit: float | None
) -> Pipeline:
    classes = list(map(str, getattr(learner, "classes_", [])))
    return stored_pipeline(features, name, learner_arrays(name, learner), classes, log_unit)
