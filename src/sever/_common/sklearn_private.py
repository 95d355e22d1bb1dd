"""The private helpers of scikit-learn that Sever relies on, in one place."""

from sklearn.utils import _safe_indexing as take_rows
from sklearn.utils.metadata_routing import _routing_enabled as routing_enabled
from sklearn.utils.validation import _check_method_params as take_params
from sklearn.utils.validation import _num_samples as count_rows

__all__ = ["count_rows", "routing_enabled", "take_params", "take_rows"]
