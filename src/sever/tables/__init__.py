"""Users' files in, features out. Internal: the command line is the public face.

Three steps keep what a file *says* apart from what a model *needs*::

    table = read_table("train.csv")            # cells as they were, and each row's line
    schema = infer_schema(table, "price")      # plain data; it goes into the model file
    data = apply_schema(schema, table)         # X, y and the cells that could not be read
    features = make_features(schema)           # an unfitted ColumnTransformer for data.X

    later = read_table("new.csv", expect=schema.names)
    data = apply_schema(schema, later, with_target=False)

Each step lists what it inferred in `notes`. Bad input raises `TableError` alone.
"""

from sever.columns import Column
from sever.tables._apply import CellProblem, Dataset, apply_schema, locate_columns, read_trusted
from sever.tables._clean import check_clean_path, write_clean
from sever.tables._errors import MAX_BYTES, TableError, on_lines, quote, some
from sever.tables._features import make_features
from sever.tables._folder import Block, Folder, pooled
from sever.tables._infer import infer_schema
from sever.tables._read import read_table
from sever.tables._schema import Schema, Target
from sever.tables._table import Table
from sever.tables._write import write_csv

__all__ = [
    "CellProblem",
    "Column",
    "Dataset",
    "Schema",
    "Table",
    "TableError",
    "Target",
    "apply_schema",
    "check_clean_path",
    "infer_schema",
    "locate_columns",
    "make_features",
    "read_table",
    "read_trusted",
    "write_clean",
    "write_csv",
]
