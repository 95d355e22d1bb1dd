"""The phrases that recur in a column of texts, and the rows that have each."""

from array import array
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
import scipy.sparse as sp

from sever._common.types import Floats, Ints, Mask
from sever.pretrained._words import WORD

# Fewer rows than this can share almost any phrase by chance.
MIN_ROWS = 5
# A phrase that more of the rows have is the data's format: too few are left to compare with.
FORMAT_SHARE = 0.6
_LONGEST_SPELLED = 24


class Phrases:
    """Runs of words that at least `MIN_ROWS` texts share, in any letter case.

    Of phrases that the same rows have, one is kept: the most surprising, or else the shortest.

    Parameters
    ----------
    texts : sequence of str
    longest : int
        The most words in a phrase.
    surprise : sequence of ndarray, optional
        The loss of each word of each text. NaN stands for an average word.

    Attributes
    ----------
    counts : ndarray of int
        How many rows have each phrase.
    surprise : ndarray
        Each phrase's mean loss in nats, where it first occurs in a row.
    by_row, by_phrase : sparse matrix of bool
        Which rows have which phrases, of shape (n_rows, n_phrases) and its transpose.
    words : sparse matrix of bool, of shape (n_rows, n_words)
    """

    def __init__(
        self, texts: Sequence[str], longest: int, surprise: Sequence[Floats] | None = None
    ) -> None:
        self._texts, n = texts, len(texts)
        # The number 0 stands before and after every text.
        numbers, stream, starts = {"": 0}, array("i", [0]), [1]
        for text in texts:
            found = (word[0].lower() for word in WORD.finditer(text))
            stream.extend([*(numbers.setdefault(word, len(numbers)) for word in found), 0])
            starts.append(len(stream))
        self._stream, self._starts = np.frombuffer(stream, np.intc), np.array(starts)
        owners = np.repeat(np.arange(-1, n, dtype=np.int32), np.diff([0, *starts]))
        places = np.flatnonzero(self._stream).astype(np.int32)
        entries = np.ones(len(places), bool), (owners[places], self._stream[places])
        self.words = sp.csr_array(entries, shape=(n, len(numbers)))
        self._word_counts = np.bincount(self.words.indices, minlength=len(numbers))

        total = np.zeros(len(stream) + 1)
        if surprise is not None and len(places):
            losses = np.concatenate(surprise)
            is_cut = np.isnan(losses)
            losses[is_cut] = losses[~is_cut].sum() / max(np.count_nonzero(~is_cut), 1)
            total[places + 1] = losses
            total.cumsum(out=total)
        # Two sets of rows are the same if random numbers that stand for them have the same sum.
        tags = np.random.default_rng(0).integers(2**63, size=n, dtype=np.uint64)
        best: dict[int, tuple[float, int, Ints]] = {}
        for length, firsts, cuts in self._runs(places, owners, longest):
            sizes = np.diff(cuts, append=len(firsts))
            nats = np.add.reduceat(total[firsts + length] - total[firsts], cuts) / sizes
            sums = np.add.reduceat(tags[owners[firsts]], cuts).tolist()
            for j in np.flatnonzero(sizes <= FORMAT_SHARE * n).tolist():
                if sums[j] not in best or nats[j] > best[sums[j]][0]:
                    best[sums[j]] = nats[j], length, firsts[cuts[j] : cuts[j] + sizes[j]].copy()

        self.surprise = np.array([one[0] for one in best.values()])
        self._lengths = [one[1] for one in best.values()]
        self.counts = np.array([len(one[2]) for one in best.values()], dtype=int)
        self._places = np.concatenate([places[:0], *(one[2] for one in best.values())])
        ends = np.concatenate([[0], np.cumsum(self.counts)]).astype(np.int32)
        columns = np.ones(len(self._places), bool), owners[self._places], ends
        self.by_phrase = sp.csr_array(columns, shape=(len(best), n))
        self.by_row = self.by_phrase.T.tocsr()

    def _runs(self, places: Ints, owners: Ints, longest: int) -> Iterator[tuple[int, Ints, Ints]]:
        """Yield each length, where its phrases first occur in each row, and where each begins.

        Only a phrase that recurs can grow into a longer one that does.
        """
        ids = np.zeros(len(places), np.int32)
        for length in range(1, longest + 1):
            goes_on = self._stream[places + length - 1] > 0
            places, keys = places[goes_on], ids[goes_on].astype(np.int64)
            keys *= self.words.shape[1]
            keys += self._stream[places + length - 1]
            places = places[np.argsort(keys, kind="stable")]
            keys.sort()
            is_new = np.diff(keys, prepend=-1) != 0
            del keys
            is_first = is_new | (np.diff(owners[places], prepend=-1) != 0)
            ids = np.cumsum(is_new, dtype=np.int32)
            recurs = (np.bincount(ids[is_first]) >= MIN_ROWS)[ids]
            if not recurs.any():
                return
            firsts = recurs & is_first
            yield length, places[firsts], np.flatnonzero(is_new[firsts])
            places, ids = places[recurs], ids[recurs]

    def rows(self, phrase: int) -> Ints:
        """The rows that have a phrase, increasing."""
        return self.by_phrase.indices[slice(*self.by_phrase.indptr[phrase : phrase + 2])]

    def within(self, rows: Ints) -> tuple[Ints, Ints]:
        """The phrases that any of these rows have, and how many of them have each."""
        return np.unique(self.by_row[rows].indices, return_counts=True)

    def words_around(self, phrase: int, rows: Ints) -> Ints:
        """The words of a phrase and of its usual setting in these rows."""
        start, end = self._grown(phrase, rows)
        return self._stream[start:end]

    def own_words(self, rows: Ints, share: float) -> Mask:
        """Mark the recurring words for which these rows make up this share of those with them."""
        inside = np.bincount(self.words[rows].indices, minlength=self.words.shape[1])
        return (inside >= share * self._word_counts) & (inside >= MIN_ROWS)

    def spell(self, phrase: int, rows: Ints) -> str:
        """A phrase as one of these rows writes it, with the words that they all have around it."""
        start, end = self._grown(phrase, rows)
        outside = self._word_counts - np.bincount(
            self.words[rows].indices, minlength=self.words.shape[1]
        )
        is_rare = outside[self._stream[start:end]] <= FORMAT_SHARE * (len(self._texts) - len(rows))
        if len(telling := np.flatnonzero(is_rare)):
            start, end = start + int(telling[0]), start + int(telling[-1]) + 1
        row = int(self._starts.searchsorted(start, "right")) - 1
        text, before = self._texts[row], int(self._starts[row])
        words = list(islice(WORD.finditer(text), start - before, end - before))
        return text[words[0].start() : words[-1].end()]

    def _grown(self, phrase: int, rows: Ints) -> tuple[int, int]:
        """One occurrence of a phrase in these rows, grown for as long as they all agree."""
        entries = slice(*self.by_phrase.indptr[phrase : phrase + 2])
        places = self._places[entries][np.isin(self.rows(phrase), rows)]
        start, end = 0, self._lengths[phrase]

        def agree(offset: int) -> bool:
            words = self._stream[places + offset]
            return end - start < _LONGEST_SPELLED and bool(words[0] and (words == words[0]).all())

        while agree(start - 1):
            start -= 1
        while agree(end):
            end += 1
        return int(places[0]) + start, int(places[0]) + end
