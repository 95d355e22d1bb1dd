"""The one shape in which every data set is returned."""

from typing import Any, NamedTuple

from numpy.typing import NDArray


class Split(NamedTuple):
    """Training and test rows. Unpacks in the order of ``train_test_split``.

    Attributes
    ----------
    X_train, X_test : ndarray or CSR array of float64
        Features.
    y_train, y_test : ndarray
        Targets: float64 for regression, int64 labels -1 and +1 for classification.
    """

    X_train: Any
    X_test: Any
    y_train: NDArray[Any]
    y_test: NDArray[Any]
