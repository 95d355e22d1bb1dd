"""What kind a column is, and the features that it gives. Internal.

`column_kind` is the one place that tells kinds apart, for the columns of files and of frames::

    column_kind(frame["city"])                  # "category"
    features = frame_features(frame)            # an unfitted Pipeline, from frames to a matrix

The ``as_`` functions give a column's values in the form that its kind calls for. `sever.tables`
first turns a file's spellings into such values, and shares everything after that.
"""

from sever.columns._cells import (
    LARGEST,
    as_arrow,
    as_days,
    as_numbers,
    as_text,
    as_vectors,
    is_string,
    plain_type,
    vector_width,
)
from sever.columns._column import (
    ABSENT,
    CALENDAR,
    MAX_CATEGORIES,
    OTHER,
    Column,
    date_parts,
    embedding_column,
    input_columns,
    input_values,
)
from sever.columns._features import column_features
from sever.columns._frame import frame_columns, frame_features, is_frame
from sever.columns._kinds import KINDS, column_kind
