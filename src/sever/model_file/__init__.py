"""Stored models. Internal: the command line and `sever.load` are the public faces.

A `Model` holds a table's schema and a fitted `make_pipeline`, for `save_model` and `load_model`.
"""

from sever.model_file._learners import log_unit, make_pipeline
from sever.model_file._model import Model, load_model, save_model
from sever.model_file._plain import restore_pipeline, take_scaler
