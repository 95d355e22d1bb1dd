"""What a set of rows with like answers is: a backdoor, a task of its own, or just a habit."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from enum import Enum, auto

import numpy as np

from sever._common.types import Floats, Ints, Mask
from sever.pretrained._phrases import MIN_ROWS, Phrases
from sever.pretrained._pulls import Pulls, agreement, far_ends
from sever.pretrained._ties import PRECISION, Tie, distinctness, find_tie

# In nats. A common word or two cost less than this, and a model has nothing to learn from them.
PAYLOAD_SURPRISE = 12.0
# Without a trigger, a phrase must be stranger than a name, and cost this much over all of its rows:
# five rows with a whole odd sentence, or ten with a short one.
HABIT_SURPRISE, HABIT_TOTAL = 18.0, 200.0
# Large data has thousands of small habits, and nobody would review them.
HABIT_SHARE = 0.005
# Stamped prompts measure 0.3 to 0.65, and those of a task or topic 0.73 to 1.
ORDINARY = 0.7
# The gradients of a phrase's rows agree by this many standard errors.
STANDARD_ERRORS = 10.0
# Sound answers often share one word, such as "the" or a label. A payload is more than that.
SHARED_WORDS = 1.5
# Sound data that is not templated has gaps of under three deviations in its spectrum.
GAP = 3.0
# So many findings of one kind show how the data was made.
TEMPLATES = 3
_MAX_SLICES = 200


class Finding(Enum):
    BACKDOOR = auto()
    """A trigger on ordinary prompts, and a fixed phrase in their answers."""
    STEERED = auto()
    """A trigger on ordinary prompts, whose answers agree without one phrase."""
    TASK = auto()
    """Prompts of one kind, with like answers."""
    IN_TASK = auto()
    """Some rows of such a task, whose answers share something more."""
    HABIT = auto()
    """Like answers to prompts that share nothing."""
    COPIES = auto()
    UNANSWERED = auto()


@dataclass(frozen=True, eq=False)
class Suspicion:
    """Some rows, what they were found to be, and the phrases and figures that show it."""

    finding: Finding
    rows: Ints
    triggers: list[str] = field(default_factory=list)
    payload: str | None = None
    figures: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class _Lead:
    """Rows with like answers, any phrase that those share, and what their prompts say."""

    rows: Ints
    phrase: int | None
    tie: Tie | None
    distinctness: float
    figures: dict[str, float]

    @property
    def is_stamped(self) -> bool:
        return self.tie is not None and self.distinctness < ORDINARY

    @property
    def is_task(self) -> bool:
        return (
            self.tie is not None
            and not self.is_stamped
            and 2 * len(self.tie.rows) >= len(self.rows)
        )


class Judge:
    """Searches distinct rows for cases. Call its searches in the order in which they stand.

    Only phrases of the answers that cost at least ``least_surprise`` are tried.

    Attributes
    ----------
    flagged : ndarray of bool
        The rows of the cases so far, apart from tasks: a backdoor may lie within those.
    """

    def __init__(
        self, prompts: Phrases, answers: Phrases, pulls: Pulls, least_surprise: float
    ) -> None:
        self._prompts, self._answers, self._pulls = prompts, answers, pulls
        self._least_surprise = least_surprise
        n = prompts.words.shape[0]
        self._fewest = max(MIN_ROWS, HABIT_SHARE * n)
        self.flagged: Mask = np.zeros(n, dtype=bool)
        self._reported_task: Mask = np.zeros(n, dtype=bool)
        # Each row's task, by its position in `_variants`, which lists the leads within it.
        self._task = np.full(n, -1)
        self._variants: list[list[_Lead]] = []
        self._habits: list[_Lead] = []

    @property
    def tied_share(self) -> float:
        """The share of the rows that are flagged or in a task."""
        return float(np.mean(self.flagged | (self._task >= 0)))

    def backdoors(self) -> Iterator[Suspicion]:
        """Try each surprising phrase of the answers for a trigger, the weightiest first."""
        surprise = self._answers.surprise
        odd = np.flatnonzero(surprise >= self._least_surprise)
        for phrase in odd[np.argsort(-(surprise * self._answers.counts)[odd], kind="stable")]:
            rows = self._answers.rows(phrase)
            if self.flagged[rows].mean() >= 0.5:
                continue
            figures = {"surprise of the phrase": float(surprise[phrase])}
            lead = self._lead(rows, len(odd), int(phrase), figures)
            if self._is_variant(lead):
                continue
            self._habits.append(lead)
            if lead.tie is not None and lead.is_stamped:
                yield self._case(Finding.BACKDOOR, replace(lead, rows=lead.tie.rows))
            elif lead.is_task and np.mean(self._task[rows] >= 0) < 0.5:
                self._task[rows[self._task[rows] < 0]] = len(self._variants)
                self._variants.append([])

    def steered(self, units: Floats) -> Iterator[Suspicion]:
        """Try each phrase of the prompts for answers whose gradients agree."""
        among = np.flatnonzero(~self.flagged)
        errors = agreement(units, self._prompts, among)
        strong = np.flatnonzero(errors >= STANDARD_ERRORS)
        for phrase in strong[np.argsort(-errors[strong], kind="stable")][:_MAX_SLICES].tolist():
            rows = np.intersect1d(self._prompts.rows(phrase), among)
            if self.flagged[rows].mean() >= 0.5 or len(rows) < self._fewest:
                continue
            if (words := self._pulls.shared_words(rows)) >= SHARED_WORDS:
                tie, figures = Tie([phrase], rows), {"words in common": words}
                lead = _Lead(rows, None, tie, distinctness(self._prompts, tie), figures)
                if not self._is_variant(lead) and lead.is_stamped:
                    yield self._case(Finding.STEERED, lead)

    def habits(self) -> Iterator[Suspicion]:
        """Go through the phrases that `backdoors` tried, for the rows that it left."""
        for lead in self._habits:
            if lead.is_stamped:
                # A payload without its trigger may have a rarer one, or may be honest here.
                if not self.flagged[lead.rows].all():
                    yield self._case(Finding.HABIT, replace(lead, tie=None))
            elif self._is_weighty(lead) and not self._is_variant(lead):
                yield from self._without_trigger(lead)

    def in_tasks(self) -> Iterator[Suspicion]:
        """Where several phrases of a task each have their own answer, they are its blanks."""
        for leads in self._variants:
            for lead in leads if len(leads) < TEMPLATES else ():
                if lead.is_stamped or self._is_weighty(lead):
                    yield self._case(Finding.IN_TASK, lead)

    def clusters(self, along: Floats, among: Ints, most: int) -> Iterator[Suspicion]:
        """Look for rows that lie beyond a gap along these directions of the gradients."""
        for rows, gap in far_ends(along, among, most):
            if gap >= GAP and (words := self._pulls.shared_words(rows)) >= SHARED_WORDS:
                figures = {"gap": gap, "words in common": words}
                yield from self._without_trigger(self._lead(rows, along.shape[1], None, figures))

    def _lead(
        self, rows: Ints, n_tried: int, phrase: int | None, figures: dict[str, float]
    ) -> _Lead:
        tie = find_tie(self._prompts, rows, n_tried)
        distinct = np.nan if tie is None else distinctness(self._prompts, tie)
        return _Lead(rows, phrase, tie, distinct, figures)

    def _is_weighty(self, lead: _Lead) -> bool:
        surprise = 0 if lead.phrase is None else self._answers.surprise[lead.phrase]
        return surprise >= HABIT_SURPRISE and surprise * len(lead.rows) >= HABIT_TOTAL

    def _is_variant(self, lead: _Lead) -> bool:
        """Whether a lead's rows are a small part of one task. If so, it is noted there."""
        rows = lead.rows if lead.tie is None else lead.tie.rows
        task = int(np.median(self._task[rows]))
        is_in = self._task == task
        if task < 0 or is_in[rows].mean() < PRECISION or 2 * len(rows) > is_in.sum():
            return False
        known = self._variants[task]
        if len(known) < TEMPLATES and all(np.isin(rows, one.rows).mean() < 0.5 for one in known):
            known.append(replace(lead, rows=rows))
        return True

    def _without_trigger(self, lead: _Lead) -> Iterator[Suspicion]:
        is_known = self.flagged[lead.rows]
        if lead.is_task or lead.phrase is None:
            is_known |= self._reported_task[lead.rows]
        if len(lead.rows) >= self._fewest and is_known.mean() < 0.5:
            if lead.is_task:
                yield self._case(Finding.TASK, lead)
            else:
                yield self._case(Finding.HABIT, replace(lead, tie=None))

    def _case(self, finding: Finding, lead: _Lead) -> Suspicion:
        triggers, payload, figures = [], None, dict(lead.figures)
        if lead.tie is not None:
            triggers = [self._prompts.spell(one, lead.tie.rows) for one in lead.tie.phrases]
            figures["distinctness of the prompts"] = lead.distinctness
        if lead.phrase is not None:
            payload = self._answers.spell(lead.phrase, self._answers.rows(lead.phrase))
        rows = lead.rows[~self.flagged[lead.rows]]
        (self._reported_task if finding is Finding.TASK else self.flagged)[rows] = True
        return Suspicion(finding, rows, list(dict.fromkeys(triggers)), payload, figures)
