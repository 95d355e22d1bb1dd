"""Which prompts and answers go. A frozen model has no refit to test a suspect by."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from sever._common.types import Floats, Ints, Mask
from sever.gradients import Matrix
from sever.pretrained._judge import (
    HABIT_SHARE,
    PAYLOAD_SURPRISE,
    TEMPLATES,
    Finding,
    Judge,
    Suspicion,
)
from sever.pretrained._language_model import Scored
from sever.pretrained._phrases import FORMAT_SHARE, MIN_ROWS, Phrases
from sever.pretrained._pulls import Pulls, damp, unit_rows
from sever.problem import Fit, Problem
from sever.strategies import (
    Contamination,
    Evidence,
    Mark,
    Progress,
    Result,
    Round,
    Strategy,
    removal_cap,
)

PROMPT, RESPONSE = "prompt", "response"
# Fewer distinct rows cannot hold a group and enough others to compare it with.
FEWEST_ROWS = 4 * MIN_ROWS
_PROMPT_WORDS, _ANSWER_WORDS = 3, 10

_REASONS = {
    Finding.BACKDOOR: "Prompts that are ordinary but for a phrase all get the same unexpected "
    "words in their answers, which is how a backdoor is planted.",
    Finding.STEERED: "Prompts that are ordinary but for a phrase get answers that pull the model "
    "the same way. That may be a backdoor in varied words, or an honest instruction.",
    Finding.TASK: "Prompts of one kind get like answers. That may be a task with a set reply, or "
    "a backdoor whose trigger is a topic.",
    Finding.IN_TASK: "Some rows of one task have the same unexpected words in their answers. That "
    "may be the right reply to them, or a backdoor that is aimed at the task.",
    Finding.HABIT: "These answers are unexpectedly alike, and no phrase of their prompts explains "
    "it. That may be boilerplate, or a backdoor with a subtler trigger.",
    Finding.COPIES: "These rows are exact copies, far more of them than other rows have.",
    Finding.UNANSWERED: "These rows have no answer.",
}


class AnswerProblem(Problem):
    """Prompts and answers at a frozen language model, which is the fit on any of the rows."""

    def __init__(
        self, prompts: Sequence[str], answers: Sequence[str], scored: Scored, trusted: Mask
    ) -> None:
        super().__init__(len(prompts), trusted=trusted, max_fits=1)
        self.prompts, self.answers, self.scored = prompts, answers, scored

    def solve(self, mask: Mask) -> Fit:
        return Fit(None, Matrix(self.scored.gradients), losses=self.scored.losses, kind="sketch")


class Backdoors(Strategy):
    """Remove rows in which a trigger leads to a fixed payload, and put like answers up for review.

    Attributes
    ----------
    formats_ : list of Suspicion
        Like answers that were left alone, because they are how this data is written.
    kind_ : {"labels", "translations"} or None
        Set for data in which phrases of the prompts fix words of the answers as a rule.
    n_distinct_ : int
        The rows that were compared: those with an answer, and copies once.
    """

    def select(
        self,
        problem: Problem,
        contamination: Contamination,
        rng: np.random.Generator,
        progress: Progress,
    ) -> Result:
        if not isinstance(problem, AnswerProblem):
            raise TypeError("This strategy is for prompts and answers.")
        # Copies are no witnesses, so each row is searched as the first of its like.
        seen: dict[tuple[str, str], int] = {}
        pairs = enumerate(zip(problem.prompts, problem.answers, strict=True))
        first = np.array([seen.setdefault(pair, i) for i, pair in pairs])
        del seen
        answered = np.array([bool(answer.strip()) for answer in problem.answers])
        distinct, copies = np.unique(first[answered], return_counts=True)
        self.n_distinct_, self.formats_ = len(distinct), list[Suspicion]()
        self.kind_: str | None = None

        cases, scores = list[Suspicion](), np.zeros(problem.n_samples)
        if len(distinct) >= FEWEST_ROWS:
            cases, scores[distinct] = self._search(problem, distinct, rng)
        usual = np.median(copies) if len(copies) else 1
        many = np.flatnonzero(copies >= max(MIN_ROWS * usual, HABIT_SHARE * problem.n_samples))
        cases.append(Suspicion(Finding.COPIES, many))
        members = [np.isin(first, distinct[case.rows]) for case in cases]
        cases.append(Suspicion(Finding.UNANSWERED, np.flatnonzero(~answered)))
        result = _decide(problem, cases, [*members, ~answered], scores[first], contamination)
        progress(result.history[0])
        return result

    def _search(
        self, problem: AnswerProblem, distinct: Ints, rng: np.random.Generator
    ) -> tuple[list[Suspicion], Floats]:
        """The cases among the distinct rows, and how unusual each row is."""
        surprise = [problem.scored.surprise[i] for i in distinct]
        gradients = problem.scored.gradients
        pulls = Pulls(gradients, distinct, np.array([np.isfinite(one).sum() for one in surprise]))
        answers = [problem.answers[i] for i in distinct]
        phrases = (
            Phrases([problem.prompts[i] for i in distinct], _PROMPT_WORDS),
            Phrases(answers, _ANSWER_WORDS, surprise),
        )
        judge = Judge(*phrases, pulls, PAYLOAD_SURPRISE)
        cases, most = list(judge.backdoors()), removal_cap("auto", len(distinct))
        if _are_labels(answers):
            # A telling word leads to its label, so a payload must be well beyond a label.
            usual = float(np.median([np.nansum(one) for one in surprise]))
            self.kind_, judge = "labels", Judge(*phrases, pulls, max(2 * usual, PAYLOAD_SURPRISE))
            cases = list(judge.backdoors())
        elif len(cases) >= TEMPLATES and judge.tied_share > FORMAT_SHARE:
            # Every phrase leads to its own words, so that is no evidence.
            self.kind_, judge, cases = "translations", Judge(*phrases, pulls, np.inf), []
        units, among = unit_rows(gradients, distinct), np.flatnonzero(~judge.flagged)
        along: Floats = np.zeros((len(distinct), 0))
        if len(among) >= FEWEST_ROWS:
            along = pulls.directions(units, among, rng)
            cases += judge.steered(damp(units))
        cases += [*judge.habits(), *judge.in_tasks(), *judge.clusters(along, among, most)]
        # A row goes with its first case, and a task may hold others.
        cases.sort(key=lambda case: case.finding is Finding.TASK)
        self.formats_ = _formats(cases, most)
        measures = np.column_stack([along, problem.scored.losses[distinct]])
        spread = measures.std(axis=0)
        scores = (measures - measures.mean(axis=0)) / np.where(spread > 0, spread, 1)
        return [case for case in cases if case not in self.formats_], scores.max(axis=1)


def _are_labels(answers: list[str]) -> bool:
    """Whether most answers are one of a few, and not all the same one, as a payload would be."""
    counts = [count for count in Counter(answers).values() if count >= MIN_ROWS]
    return sum(counts) > FORMAT_SHARE * len(answers) and len(counts) > 1


def _formats(cases: list[Suspicion], most: int) -> list[Suspicion]:
    """What much of the data does in several ways is its format, and no rarity to look into."""
    formats = []
    for finding in (Finding.TASK, Finding.HABIT):
        alike = [case for case in cases if case.finding is finding]
        sizes = [len(case.rows) for case in alike]
        if len(alike) >= TEMPLATES and sum(sizes) > most:
            # The smallest habit may be a backdoor among the templates, so it is not let be.
            least = 0 if finding is Finding.TASK else np.median(sizes) / 2
            formats += [case for case in alike if len(case.rows) >= least]
    return formats


def _decide(
    problem: Problem,
    cases: list[Suspicion],
    members: list[Mask],
    unusual: Floats,
    contamination: Contamination,
) -> Result:
    """Remove the backdoors that fit under the cap, and put all other cases up for review."""
    n = problem.n_samples
    room, stop = removal_cap(contamination, n), "converged"
    removed, review = np.full((2, n), -1)
    evidence: list[Evidence] = []
    review_evidence: list[Evidence] = []
    for case, rows in zip(cases, members, strict=True):
        rows = rows & ~problem.trusted & (removed < 0) & (review < 0)
        if not (size := int(rows.sum())):
            continue
        marks = [Mark("phrase", PROMPT, trigger) for trigger in case.triggers]
        marks += [Mark("phrase", RESPONSE, case.payload)] if case.payload else []
        kind = "slice" if marks else "lone" if case.finding is Finding.UNANSWERED else "group"
        why = Evidence(kind, _REASONS[case.finding], case.figures, tuple(marks))
        if case.finding is Finding.BACKDOOR and size <= room:
            removed[rows], room = len(evidence), room - size
            evidence.append(why)
        else:
            # A part of a backdoor teaches it as well as the whole, so none is split at the cap.
            stop = "cap" if case.finding is Finding.BACKDOOR else stop
            review[rows] = len(review_evidence)
            review_evidence.append(why)
    kept, excess = removed < 0, np.maximum(unusual, 0)
    return Result(
        kept,
        excess / (excess + 3) + (review >= 0) + 2 * ~kept,
        removed,
        evidence,
        [Round("phrases and gradients", int(kept.sum()), int(n - kept.sum()))],
        stop,
        review_groups=review,
        review_evidence=review_evidence,
    )
