"""Stored models. Internal: the command line and `sever.load` are the public faces.

A `Model` takes a fitted `make_pipeline` and keeps only its numbers, in small predictors of its own.
`save_model` and `load_model` write and read those, so no file depends on scikit-learn's insides.
"""

from sever.model_file._archive import load_model, save_model
from sever.model_file._learners import log_unit, make_pipeline
from sever.model_file._model import EncoderRecord, Model
from sever.model_file._profile import ColumnProfile, Profile
