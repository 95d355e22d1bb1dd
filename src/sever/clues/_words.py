"""Which rows have which words, and pairs of words."""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import chain, count
from typing import Any

import numpy as np
import scipy.sparse as sp

from sever._common.types import Ints
from sever.clues._mark import Mark

# A rarer pair of words can mark no slice.
_LEAST_ROWS = 5
# A phrase is as long as this share of its rows agree.
_MOST = 0.8


class Words:
    """The columns of a sparse matrix, taken for words.

    Attributes
    ----------
    terms : sparse matrix of shape (n, n_terms)
        1 where a row has a term. The first ``n_words`` are single words.
    n_words : int
    """

    def __init__(self, matrix: Any) -> None:
        self._matrix = sp.csr_array(matrix)
        self.terms = (self._matrix != 0).astype(np.float32)
        self.n_words = self.terms.shape[1]

    def mark(self, term: int, rows: Ints) -> Mark:
        """Say what these rows, which all have a term, share."""
        values = np.sort(self._matrix[rows][:, [term]].data)
        return Mark("value", int(term), float(values[len(values) // 2]))


class TextWords(Words):
    """The words of a column of texts, in lower case, and then the commoner pairs of them."""

    def __init__(self, texts: Iterable[str], column: str | int | None) -> None:
        import pandas as pd

        # An empty word ends each text, so that no pair spans two. Words are numbered as they come,
        # since a list of them all would be many times the size of the texts.
        words = chain.from_iterable([*re.findall(r"\w+", text.lower()), ""] for text in texts)
        numbers: dict[str, int] = defaultdict(count().__next__)
        self._ids = np.fromiter(map(numbers.__getitem__, words), np.intp)
        self._names, self.n_words = np.array(list(numbers), dtype=object), len(numbers)
        is_word = self._ids != numbers[""]
        self._column, self._starts = column, np.r_[0, np.flatnonzero(~is_word) + 1]
        n = len(self._starts) - 1
        rows = np.repeat(np.arange(n), np.diff(self._starts))
        common = is_word & (np.bincount(self._ids) >= _LEAST_ROWS)[self._ids]
        at = np.flatnonzero(common[:-1] & common[1:])
        pairs, found = pd.factorize(self._ids[at] * self.n_words + self._ids[at + 1])
        used = np.bincount(pairs, minlength=len(found)) >= _LEAST_ROWS
        self._pairs, at, pairs = found[used], at[used[pairs]], pairs[used[pairs]]
        columns = np.r_[self._ids[is_word], self.n_words + np.cumsum(used)[pairs] - 1]
        entries = np.ones(len(columns), np.float32), (np.r_[rows[is_word], rows[at]], columns)
        self.terms = sp.csr_array(entries, (n, self.n_words + len(self._pairs)))
        self.terms.data[:] = 1

    def mark(self, term: int, rows: Ints) -> Mark:
        ids = self._ids
        phrase = [term]
        if term >= self.n_words:
            phrase = list(divmod(self._pairs[term - self.n_words], self.n_words))
        at = np.concatenate([np.arange(*self._starts[row : row + 2]) for row in rows[:200]])
        for offset, word in enumerate(phrase):
            at = at[ids[at + offset] == word]
        for step in (1, -1):
            while True:
                beside = ids[at + (len(phrase) if step > 0 else -1)]
                word = int(np.bincount(beside).argmax())
                if not self._names[word] or np.mean(beside == word) < _MOST:
                    break
                at = at[beside == word] - (step < 0)
                phrase.insert(len(phrase) if step > 0 else 0, word)
        return Mark("phrase", self._column, " ".join(self._names[phrase]))
