"""The transformer for a schema's X."""

from sklearn.compose import ColumnTransformer
from sklearn.preprocessing import StandardScaler

from sever.columns import column_features
from sever.tables._schema import Schema


def make_features(schema: Schema, *, dense: bool = False) -> ColumnTransformer | StandardScaler:
    """Return an unfitted transformer for the X of `apply_schema`; see `column_features`.

    `dense` has no effect on a file that was sparse already, which only needs a scaler.
    """
    if schema.sparse_width is not None:
        # A ColumnTransformer would store an entry for each of what may be millions of columns.
        return StandardScaler(with_mean=False)
    return column_features(schema.columns, schema.names, dense=dense)
