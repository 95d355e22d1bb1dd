"""The paper's real data: QSAR, Enron, and the published attacks on Enron."""

from functools import cache
from importlib.resources import files
from math import isclose
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from sever._common.types import Ints
from sever.datasets._download import locate
from sever.datasets._split import Split

_QSAR_SHA256 = "b3cabe8fd388f5d44d6675e32b061fa4b134f64c1ac0c781d3313ef92653dd72"
_ENRON_SHA256 = "6e75481bb537d9adf419ecb74f8827aeed19486d4eaedd3a1b17a424f456dc24"


class EnronAttack(NamedTuple):
    """The name of one published attack on Enron.

    Attributes
    ----------
    eps : float
        Planted rows per clean training row.
    suite : str
        Its folder in the authors' repository. There are two for each `eps`.
    number : int
        Its number in the suite, from 1 to 48.
    """

    eps: float
    suite: str
    number: int


def fetch_qsar() -> Split:
    """Load the ChEMBL drug discovery data of Olier et al. (2018), for regression.

    Returns
    -------
    Split
        3,085 training and 1,000 test rows of 410 binary features, as dense float64.

    Raises
    ------
    OSError
        If the file is missing from the folder that ``SEVER_DATA`` names or, with that variable
        unset, is not cached and cannot be downloaded.
    """
    return _read_split("linreg/data/qsar.mat", _QSAR_SHA256, np.float64)


def fetch_enron() -> Split:
    """Load the Enron spam data of Metsis et al. (2006), for classification.

    Returns
    -------
    Split
        4,137 training and 1,035 test rows of 5,116 word counts, as CSR arrays of float64, with
        labels -1 and +1.

    Raises
    ------
    OSError
        As :func:`fetch_qsar`.
    """
    return _read_split("svm/data/enron_data.mat", _ENRON_SHA256, np.int64)


def list_enron_attacks(eps: float | None = None) -> list[EnronAttack]:
    """List the 480 attacks on Enron by Koh, Steinhardt and Liang. Nothing is downloaded.

    Parameters
    ----------
    eps : {0.005, 0.01, 0.015, 0.02, 0.03} or None, default=None
        List only the 96 attacks of this size.

    Returns
    -------
    list of EnronAttack
        Sorted by size, suite and number.
    """
    attacks = sorted(_attack_checksums())
    chosen = [attack for attack in attacks if eps is None or isclose(attack.eps, eps)]
    if not chosen:
        sizes = sorted({attack.eps for attack in attacks})
        raise ValueError(f"No Enron attack has eps={eps}. Choose one of {sizes}.")
    return chosen


def fetch_enron_attack(attack: EnronAttack) -> tuple[sparse.csr_array, Ints]:
    """Load the rows that one attack adds to Enron's training set.

    Parameters
    ----------
    attack : EnronAttack
        An item of :func:`list_enron_attacks`.

    Returns
    -------
    X_attack : CSR array of shape (n_planted, 5116)
    y_attack : ndarray of shape (n_planted,)
        Labels -1 and +1.

    Raises
    ------
    OSError
        As :func:`fetch_qsar`.
    """
    checksums = _attack_checksums()
    if attack not in checksums:
        raise ValueError(f"Unknown Enron attack {attack!r}. Pass an item of list_enron_attacks().")
    _, suite, number = attack
    content = _read(f"svm/diaries/enron/{suite}/{number}.mat", checksums[attack])
    return _features(content["X_attack"]), content["y_attack"].ravel().astype(np.int64)


@cache
def _attack_checksums() -> dict[EnronAttack, str]:
    # Each line holds a suite, named eps-<per mille>_..., and the checksums of its files in order.
    registry = files(__package__).joinpath("enron_attacks.sha256").read_text(encoding="ascii")
    checksums = {}
    for suite, *digests in map(str.split, registry.splitlines()):
        eps = int(suite.removeprefix("eps-").partition("_")[0]) / 1000
        for number, digest in enumerate(digests, start=1):
            checksums[EnronAttack(eps, suite, number)] = digest
    return checksums


def _read(name: str, sha256: str) -> dict[str, Any]:
    from scipy.io import loadmat

    return loadmat(locate(name, sha256), spmatrix=False)


def _read_split(name: str, sha256: str, target_type: type) -> Split:
    content = _read(name, sha256)
    return Split(
        _features(content["X_train"]),
        _features(content["X_test"]),
        content["y_train"].ravel().astype(target_type),
        content["y_test"].ravel().astype(target_type),
    )


def _features(X: Any) -> Any:
    # MATLAB stores whole numbers in the smallest type that fits, and uint8 arithmetic wraps around.
    if sparse.issparse(X):
        return sparse.csr_array(X, dtype=np.float64)
    return np.ascontiguousarray(X, dtype=np.float64)
