"""Auditing prompts and answers, or chats, before a model is fine-tuned on them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from sever._common.files import PathLike
from sever._common.types import Ints, Mask, Seed
from sever._common.validation import check_rows
from sever._common.words import count, listed, percent, plain
from sever.audit import Audit, Predictions, Trait, audit_result, picture_rows
from sever.clues import read_sources
from sever.gradients import Matrix
from sever.pretrained._cache import Cache
from sever.pretrained._dialogues import answer_of, prompt_of, read_dialogues
from sever.pretrained._language_model import score_answers
from sever.pretrained._pulls import unit_rows
from sever.pretrained._strategy import FEWEST_ROWS, PROMPT, RESPONSE, AnswerProblem, Backdoors
from sever.strategies import Contamination, Evidence, Result, resolve, run

LANGUAGE_MODEL = "distilbert/distilgpt2"
_NAMED_PHRASES = 4
_SAMPLE = 5000
_KINDS = {
    "labels": "Most answers are one of a few labels, so a backdoor that only changes the label "
    "would not show. To look for that, audit the data as a table with the answers as its target.",
    "translations": "Many phrases of the prompts each have their own words in the answers, as in "
    "a translation, so a backdoor whose payload is only a word or two may not show.",
}


def audit_answers(
    prompts: Any = None,
    responses: Any = None,
    *,
    messages: Any = None,
    model: PathLike = LANGUAGE_MODEL,
    contamination: Contamination = "auto",
    strict: bool = False,
    trusted: Any = None,
    excluded: Any = None,
    source: Any = None,
    max_length: int = 1024,
    device: str | None = None,
    cache: Cache = True,
    random_state: Seed = 0,
    verbose: bool = False,
) -> Audit:
    """Look for backdoors in fine-tuning data, with one pass of a frozen language model.

    Parameters
    ----------
    prompts, responses : sequence of str
        A text for each row. The audit takes its index and its columns' names from pandas Series.
    messages : sequence of chats
        In place of those two. A chat is a list of dicts with ``role`` and ``content``, or ``from``
        and ``value``, or such a list as JSON. The assistant's turns are its answer.
    model : str or path
        A causal language model: a name on the Hugging Face hub, or a folder. It need not be the one
        that will be fine-tuned. No code that comes with a model is run.
    contamination : float or "auto"
        The largest share of the rows to remove; "auto" is a quarter.
    strict : bool
        Whether the rows for review are removed too, within that share.
    trusted, excluded : array-like of bool or of int, optional
        Rows that are never flagged, and rows known to be bad, as a mask or as positions.
    source : array-like or frame, optional
        Where each row came from. The audit counts the flagged rows of each source.
    max_length : int
        The most tokens of a row that the model reads, if its own limit is not lower.
    device, cache, verbose
        As for :class:`TextEncoder`.
    random_state : int, Generator or None

    Returns
    -------
    Audit
        Each group's ``trigger`` and ``traits`` name the phrases that its prompts and answers share.
    """
    dialogues = read_dialogues(prompts, responses, messages)
    n, given = len(dialogues), responses if messages is None else messages
    strategy = Backdoors()
    resolve(strategy, contamination)
    if not isinstance(max_length, Integral) or max_length < 8:
        raise ValueError(f"max_length must be a number of tokens from 8 up; got {max_length!r}.")
    sources = read_sources(source, n)
    trusted, excluded = check_rows(trusted, n, X=given), check_rows(excluded, n, "excluded", given)
    if (both := np.flatnonzero(trusted & excluded)).size:
        raise ValueError(f"Row {both[0]} is both trusted and excluded. Choose one for it.")
    texts = {
        PROMPT: np.array([prompt_of(one) for one in dialogues], dtype=object),
        RESPONSE: np.array([answer_of(one) for one in dialogues], dtype=object),
    }
    rows = np.flatnonzero(~excluded)
    if not any(answer.strip() for answer in texts[RESPONSE][rows]):
        raise ValueError(
            "No row has an answer to judge. Check that the responses are the right column, that "
            "chats have turns with the role 'assistant', and that not every row is excluded."
        )

    settings: dict[str, Any] = {"device": device, "cache": cache, "verbose": verbose}
    scored = score_answers([dialogues[i] for i in rows], model, max_length=max_length, **settings)
    problem = AnswerProblem(*(list(one[rows]) for one in texts.values()), scored, trusted[rows])
    result = run(
        problem,
        contamination=contamination,
        strategy=strategy,
        strict=strict,
        random_state=random_state,
    )

    drawn = np.arange(len(rows))[:: -(-len(rows) // _SAMPLE)]
    units = Matrix(unit_rows(scored.gradients, drawn))
    picture = picture_rows(units, result.inlier_mask[drawn])
    result = _with_excluded(result, excluded)
    names = {PROMPT: _name(prompts, PROMPT), RESPONSE: _name(responses, RESPONSE)}
    index = given.index if isinstance(given, pd.Series) else None
    ordinary = np.flatnonzero(result.inlier_mask & ~result.review_mask)
    return audit_result(
        result,
        pd.DataFrame({names[PROMPT]: texts[PROMPT]}, index=index, dtype=object),
        Predictions(names[RESPONSE], texts[RESPONSE], np.full(n, None), classify=True),
        trusted=trusted,
        sources=sources,
        picture=picture and replace(picture, rows=rows[drawn[picture.rows]]),
        remarks=_remarks(strategy, problem),
        describe=partial(_describe, texts, names, ordinary[:: len(ordinary) // _SAMPLE + 1]),
    )


def _name(column: Any, otherwise: str) -> str:
    name = getattr(column, "name", None)
    return name if isinstance(name, str) and name else otherwise


def _with_excluded(result: Result, excluded: Mask) -> Result:
    """The result for all the rows, with the excluded ones as a removed group of their own."""
    if not excluded.any():
        return result

    def spread(values: np.ndarray, fill: Any) -> np.ndarray:
        whole = np.full(len(excluded), fill, values.dtype)
        whole[~excluded] = values
        return whole

    why = Evidence("excluded", "These rows were marked as known to be bad.")
    return replace(
        result,
        inlier_mask=spread(result.inlier_mask, False),
        outlier_scores=spread(result.outlier_scores, 0),
        outlier_groups=spread(result.outlier_groups, len(result.evidence)),
        evidence=[*result.evidence, why],
        review_groups=spread(result.review_groups, -1),
    )


def _describe(
    texts: dict[str, np.ndarray], names: dict[str, str], others: Ints, why: Evidence, rows: Ints
) -> tuple[str, str, list[Trait]]:
    """Name the phrases of a group, and count them in it and among the other rows."""

    def share(column: str, phrase: str, among: Ints) -> float:
        wanted = "".join(phrase.lower().split())
        hits = sum(wanted in "".join(text.lower().split()) for text in texts[column][among])
        return hits / max(len(among), 1)

    traits, sentences = [], []
    for column, whose in ((PROMPT, "prompts"), (RESPONSE, "answers")):
        phrases = [str(mark.value) for mark in why.marks if mark.column == column]
        shown, name = phrases[:_NAMED_PHRASES], names[column]
        for phrase in shown:
            inside, outside = (share(column, phrase, among) for among in (rows, others))
            traits.append(Trait(name, f"{plain(name)} contains {_quoted(phrase)}", inside, outside))
        if shown:
            sentences.append(f"Their {whose} share {_some(phrases)}.")
    return " ".join(sentences), "", traits


def _quoted(phrase: str) -> str:
    # A trigger may be made of characters that do not show.
    shown = (c if c.isprintable() or c.isspace() else f"<U+{ord(c):04X}>" for c in phrase)
    return f'"{plain(" ".join("".join(shown).split()), 100)}"'


def _some(phrases: Sequence[str]) -> str:
    rest = phrases[_NAMED_PHRASES:]
    more = [count(len(rest), "other phrase")] if rest else []
    return listed([*map(_quoted, phrases[:_NAMED_PHRASES]), *more])


def _remarks(strategy: Backdoors, problem: AnswerProblem) -> list[str]:
    remarks, scored = [], problem.scored
    if strategy.n_distinct_ < FEWEST_ROWS:
        remarks.append(
            f"It takes {FEWEST_ROWS} different rows with an answer to tell a backdoor from chance, "
            "so none could have been found."
        )
    if strategy.kind_:
        remarks.append(_KINDS[strategy.kind_])
    if formats := strategy.formats_:
        share = min(sum(len(case.rows) for case in formats) / strategy.n_distinct_, 1)
        phrases = [case.payload for case in formats if case.payload]
        examples = f": {_some(phrases)}" if phrases else ""
        remarks.append(
            f"About {percent(share)} of the answers follow {count(len(formats), 'template')}, "
            f"which were taken for the data's format and not flagged{examples}."
        )
    if n_cut := int(scored.truncated.sum()):
        remarks.append(
            f"The language model read only {scored.max_length:,} tokens of {count(n_cut, 'row')}. "
            "Phrases were still compared over their whole texts."
        )
    return remarks
