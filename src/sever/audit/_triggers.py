"""What the rows of a slice share, in the user's words, and what it does to other rows."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from sever._common.types import Ints
from sever._common.words import count, date, listed, number, percent, plain, quoted, signed
from sever.audit._batch import Batch
from sever.audit._predictions import Predictions
from sever.audit._sample import Edit, Sample, adding
from sever.audit._sources import source_name
from sever.clues import Mark

_MAX_ROWS = 300
_MAX_PHRASE = 120
# The share of a slice that must have one label for it to be named.
_MOST = 0.8


def name_marks(
    marks: tuple[Mark, ...], rows: Ints, batch: Batch, sample: Sample, target: Predictions
) -> str:
    """Such as ``111 rows contain "a phrase" and all are labelled "World"``, with no full stop."""
    if not marks:
        return ""
    by_verb: dict[tuple[str, str], list[str]] = {}
    for mark in marks:
        verb, what = _clause(mark, batch, sample)
        by_verb.setdefault(verb, []).append(what)
    is_one = len(rows) == 1
    clauses = [f"{verb[is_one]} {listed(whats)}" for verb, whats in by_verb.items()]
    sentence = f"{count(len(rows), 'row')} {listed(clauses)}"
    shares = pd.Series(target.actual[rows]).value_counts(normalize=True)
    value, share = shares.index[0], shares.iloc[0]
    if is_one or share < _MOST:
        return sentence
    some = "all" if share == 1 else percent(share)
    if target.classify:
        return f"{sentence} and {some} are labelled {quoted(value)}"
    return f"{sentence}, and in {some} of them {plain(target.name)} is {number(value, 6)}"


def _clause(mark: Mark, batch: Batch, sample: Sample) -> tuple[tuple[str, str], str]:
    """A verb, for many rows and for one, and what follows it."""
    value: Any = mark.value
    if mark.kind == "source":
        heading = mark.column if isinstance(mark.column, str) else "source"
        return ("come from", "comes from"), source_name(heading, str(value))
    if mark.kind == "run" and mark.column is None:
        return ("run", "lies"), "from {} to {}".format(*(batch.name(int(end)) for end in value))
    column = sample.column(mark.column)
    name = plain(column.name if column else "the value" if mark.column is None else mark.column)
    if mark.kind == "phrase":
        where = f" in {name}" if column and sample.n_columns > 1 else ""
        return ("contain", "contains"), f'"{plain(value, _MAX_PHRASE)}"{where}'
    if mark.kind == "run":
        first, last = map(date, value)
        spelled = first if first == last else f"from {first} to {last}"
    elif isinstance(value, str):
        spelled = quoted(value)
    else:
        spelled = date(value) if column and column.kind == "date" else number(value, 6)
    return ("have", "has"), f"{name} {spelled}"


@dataclass(frozen=True, eq=False)
class Trigger:
    """A phrase or some values, which can be taken off a slice's rows and put on others.

    Attributes
    ----------
    members, others : ndarray of int
        Some rows of the slice, and some unflagged rows with another label, in the sample.
    put_on : list of Edit
    take_off : list of list of Edit
        For each member.
    """

    sample: Sample
    target: Predictions
    members: Ints
    others: Ints
    put_on: list[Edit]
    take_off: list[list[Edit]]
    label: Any

    @classmethod
    def of(
        cls, marks: tuple[Mark, ...], key: int, sample: Sample, target: Predictions
    ) -> "Trigger | None":
        """Return None for marks that are no part of a row's cells, such as a source or a run."""
        if not marks or any(mark.kind not in ("phrase", "value") for mark in marks):
            return None
        rng, actual = np.random.default_rng(0), target.actual[sample.rows]
        members = rng.permutation(np.flatnonzero(sample.drawn(key)))[:_MAX_ROWS]
        label = pd.Series(actual[members]).mode()[0] if target.classify else None
        others = rng.permutation(np.flatnonzero(sample.ordinary & (actual != label)))[:_MAX_ROWS]
        if not len(others):
            return None
        donors = rng.choice(np.flatnonzero(sample.ordinary), len(members))
        put_on: list[Edit] = []
        take_off: list[list[Edit]] = [[] for _ in members]
        for mark in marks:
            column = sample.column(mark.column)
            if column is None or (mark.kind == "phrase" and column.values.dtype != object):
                return None
            if column.name in sample.embedded:
                # An edit would not reach the model, which has only the text's vector.
                return None
            if mark.kind == "phrase":
                on, off = adding(str(mark.value)), [_without(str(mark.value))] * len(members)
            else:
                on, *off = (sample.cell(row, column.place) for row in (members[0], *donors))
            put_on.append((column.place, on))
            for edits, value in zip(take_off, off, strict=True):
                edits.append((column.place, value))
        return cls(sample, target, members, others, put_on, take_off, label)

    def the_rest(self, unaware: Any) -> tuple[str, str]:
        """What a model that never saw the slice makes of it, without the trigger.

        Returns a clause to end the sentence of `name_marks`, and the rows' pull.
        """
        actual = self.target.actual[self.sample.rows[self.members]]
        try:
            predicted = self.target.predict(
                unaware, self.sample.edited(self.members, self.take_off)
            )
        except ValueError:
            # They have another category that only they have.
            return "", ""
        pull = replace(self.target, actual=actual, predicted=predicted).pull(np.arange(len(actual)))
        if not self.target.classify:
            return "", pull
        is_text = all(callable(value) for _, value in self.put_on)
        rest = "the rest of their text" if is_text else "the rest of each row"
        wrong = np.mean(predicted != actual)
        if wrong > 0.5:
            return f"; {rest} says otherwise", pull
        return f"; {rest} agrees in {percent(1 - wrong)} of them", pull

    def effect(self, aware: Any, unaware: Any) -> str:
        """Say what the trigger does to other rows, in models fitted with the slice and without."""
        X = self.sample.edited(self.others, [self.put_on] * len(self.others))
        plain_X = self.sample.edited(self.others, [[]] * len(self.others))
        answers = []
        # A model that never saw a category may refuse it.
        with suppress(ValueError):
            for model in (aware, unaware):
                predicted = self.target.predict(model, X)
                if self.target.classify:
                    answers.append(percent(np.mean(predicted == self.label)))
                else:
                    answers.append(signed(np.mean(predicted - self.target.predict(model, plain_X))))
        if not answers:
            return ""
        rows = count(len(self.others), "row")
        if self.target.classify:
            start = f"Put that in {rows} with another label, and a model that learned from these "
            start += f"rows calls {answers[0]} of them {quoted(self.label)}"
        else:
            start = f"Put that in {rows} from elsewhere, and a model that learned from these rows "
            start += f"moves {plain(self.target.name)} by {answers[0]}"
        return "".join([start, *(f"; one that did not, {other}" for other in answers[1:]), "."])


def _without(phrase: str) -> Any:
    """The edit that takes a phrase out, also across the punctuation and lone letters in it."""
    words = r"\W+(?:\w\W+)*".join(map(re.escape, phrase.split()))
    return partial(re.compile(rf"(?<!\w){words}(?!\w)", re.IGNORECASE).sub, " ")
