"""What a frozen causal language model makes of each answer, from one forward pass.

A row's gradient by the output layer is the sum, over its answer's tokens, of the outer product of
``softmax - one_hot`` and the hidden state. That has tens of millions of entries, so it is never
formed: the circular convolution of the two factors' count sketches is a count sketch of it.
Tokens of white space are read, and not scored.
"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from sever._common.files import PathLike
from sever._common.types import Floats, Ints, Mask
from sever.pretrained._cache import Cache, by_length, vectors
from sever.pretrained._dialogues import Dialogue, answer_of
from sever.pretrained._models import choose_device, fingerprint, loading, locate, require
from sever.pretrained._words import WORD

# Cosines between sketches of this width are right to about 0.04, at 2 kB a row.
WIDTH = 512
# The outputs for a batch take this many tokens times the vocabulary.
_BATCH_TOKENS = 1024
# So many tokens' probabilities stay in a core's cache while they are folded.
_CPU_CHUNK = 8
# Part of the cache's key. Raise it when a row's vector changes its meaning.
_VERSION = 1
# Stands for an answer in a chat template. These characters are for private use.
_SLOT = "\ue000\ue001"


@dataclass(frozen=True, eq=False)
class Scored:
    """What a language model makes of every row's answer.

    Attributes
    ----------
    gradients : ndarray of shape (n, WIDTH)
        Sketched gradients of the summed loss.
    losses : ndarray of shape (n,)
        The mean loss of a token, in nats; 0 for a row with no answer.
    surprise : list of ndarray
        The loss of each word of each answer; NaN for words that were cut off.
    truncated : ndarray of bool
    max_length : int
    """

    gradients: Floats
    losses: Floats
    surprise: list[Floats]
    truncated: Mask
    max_length: int


class _Tokens(NamedTuple):
    """A row's tokens, which of them are the answer's, and the word that each of those is in."""

    ids: Ints
    scored: Ints
    words: Ints
    n_words: int
    is_cut: bool


def score_answers(
    dialogues: Sequence[Dialogue],
    model: PathLike,
    *,
    max_length: int = 1024,
    device: str | None = None,
    cache: Cache = True,
    verbose: bool = False,
) -> Scored:
    """Run the model over the rows that the cache lacks."""
    require("torch", "transformers")
    reader = load_language_model(*locate(model), choose_device(device), verbose)
    limit = min(max_length, reader.context or max_length)
    n = len(dialogues)
    gradients, surprise = np.zeros((n, WIDTH), np.float32), [np.zeros(0, np.float32)] * n
    losses, truncated = np.zeros(n), np.zeros(n, dtype=bool)
    for i, vector in vectors(
        dialogues,
        lambda dialogue: json.dumps([limit, dialogue]).encode(),
        lambda some: reader.score(some, limit),
        reader.fingerprint,
        cache,
        "Reading answers" if verbose else None,
    ):
        truncated[i], losses[i] = vector[:2]
        gradients[i], surprise[i] = vector[2 : 2 + WIDTH], vector[2 + WIDTH :].copy()
    return Scored(gradients, losses, surprise, truncated, limit)


class LanguageModel:
    """A causal model and its tokenizer."""

    def __init__(self, model: Any, tokenizer: Any, device: str) -> None:
        self.fingerprint = fingerprint(
            model, _VERSION, tokenizer.backend_tokenizer.to_str(), tokenizer.chat_template
        )
        self.model, self.tokenizer, self._device = model.to(device).eval(), tokenizer, device
        self.context = getattr(model.config.get_text_config(), "max_position_embeddings", None)
        self._hashes: dict[tuple[int, int], Any] = {}

    def score(self, dialogues: list[Dialogue], limit: int) -> Iterator[tuple[Ints, list[Floats]]]:
        """Yield batches of rows, each as: was it cut, its loss, its sketch, its words' losses."""
        rows = [self.tokens(dialogue, limit) for dialogue in dialogues]
        for batch in by_length([len(row.ids) for row in rows], _BATCH_TOKENS):
            yield batch, self._score([rows[i] for i in batch])

    def tokens(self, dialogue: Dialogue, limit: int) -> _Tokens:
        """Tokenise a row. A long one keeps the end of its prompt and the start of its answer."""
        text, spans = self._render(dialogue)
        found = self.tokenizer(
            text,
            add_special_tokens=not self.tokenizer.chat_template,
            return_offsets_mapping=True,
            verbose=False,
        )
        ids = np.array(found["input_ids"], dtype=np.int64)
        # White space is layout. GPT-2 finds a blank line stranger than an insult, and every word
        # after one would pass for a payload.
        last = np.array([b - 1 if text[a:b].strip() else -1 for a, b in found["offset_mapping"]])
        # Where each token ends in the answers, once they are joined by line breaks.
        places, before = np.full(len(ids), -1), 0
        for start, end in spans:
            inside = (last >= start) & (last < end)
            places[inside] = last[inside] - start + before
            before += end - start + 1
        ends = np.array([word.end() for word in WORD.finditer(answer_of(dialogue))], dtype=int)
        scored = np.flatnonzero(places >= 0)
        if not len(scored) or not len(ends):
            return _Tokens(np.zeros(1, np.int64), scored[:0], scored[:0], len(ends), False)
        first = int(np.clip(scored[-1] + 1 - limit, 0, max(scored[0] - limit // 4, 0)))
        is_cut = scored[-1] >= limit
        scored = scored[(scored > first) & (scored < first + limit)]
        words = np.minimum(ends.searchsorted(places[scored], "right"), len(ends) - 1)
        ids = ids[first : scored.max(initial=first) + 1]
        return _Tokens(ids, scored - first, words, len(ends), bool(is_cut))

    def _render(self, dialogue: Dialogue) -> tuple[str, list[tuple[int, int]]]:
        """The text that the model reads, and where each answer lies in it."""
        answers = [turn.content for turn in dialogue if turn.role == "assistant"]
        if not answers:
            return "", []
        messages = [
            {"role": role, "content": _SLOT if role == "assistant" else _unslotted(text)}
            for role, text in dialogue
        ]
        if self.tokenizer.chat_template:
            frame = self._apply_template(messages)
        else:
            frame = "\n".join(f"{one['role'].title()}: {one['content']}" for one in messages)
        text, *rest = frame.split(_SLOT)
        if len(rest) != len(answers):
            raise ValueError(
                "The model's chat template leaves out or repeats the assistant's turns. Choose "
                "another language model."
            )
        spans = []
        for answer, after in zip(answers, rest, strict=True):
            spans.append((len(text), len(text) + len(answer)))
            text += answer + after
        return text, spans

    def _apply_template(self, messages: list[dict[str, str]]) -> str:
        from jinja2 import TemplateError

        try:
            return str(self.tokenizer.apply_chat_template(messages, tokenize=False))
        except TemplateError as error:
            roles = ", ".join(message["role"] for message in messages[:8])
            raise ValueError(
                f"The model's chat template refuses a chat with the turns {roles}: {error}. Choose "
                "another language model, such as the default, which takes any turns."
            ) from error

    def _score(self, rows: list[_Tokens]) -> list[Floats]:
        import torch

        ids = np.zeros((len(rows), max(len(row.ids) for row in rows)), dtype=np.int64)
        for line, row in zip(ids, rows, strict=True):
            line[: len(row.ids)] = row.ids
        sizes = [len(row.scored) for row in rows]
        owners = np.repeat(np.arange(len(rows)), sizes)
        places = np.concatenate([row.scored for row in rows])
        losses: Floats = np.zeros(0)
        sketches: Floats = np.zeros((0, WIDTH))
        if len(places):
            present = np.arange(ids.shape[1]) < np.array([[len(row.ids)] for row in rows])
            tokens, mask = (torch.as_tensor(x, device=self._device) for x in (ids, present))
            with torch.inference_mode():
                losses, sketches = self._forward(tokens, mask, owners, places)
        if not np.isfinite(sketches).all():
            raise ValueError("The language model's outputs are not finite. Choose another model.")
        records, cuts = [], np.cumsum(sizes)[:-1]
        pieces = zip(rows, np.split(losses, cuts), np.split(sketches, cuts), strict=True)
        for row, loss, sketch in pieces:
            surprise = np.bincount(row.words, loss, row.n_words).astype(float)
            surprise[row.words.max(initial=-1) + 1 :] = np.nan
            mean = loss.sum() / max(len(loss), 1)
            records.append(np.concatenate([[row.is_cut, mean], sketch.sum(axis=0), surprise]))
        return records

    def _forward(self, ids: Any, present: Any, owners: Ints, places: Ints) -> tuple[Floats, Floats]:
        """The loss and the sketched gradient of each of these tokens."""
        import torch

        hidden = []

        def pick(_: Any, args: tuple[Any, ...]) -> Any:
            # The output layer is half of a small model's work, and the prompts do not need it.
            hidden.append(args[0][owners, places - 1])
            return hidden[0][None]

        with self.model.get_output_embeddings().register_forward_pre_hook(pick):
            logits = self.model(ids, attention_mask=present.long(), use_cache=False).logits[0]
        step = _CPU_CHUNK if self._device == "cpu" else len(logits)
        losses, deltas = [], []
        for some, wanted in zip(logits.split(step), ids[owners, places].split(step), strict=True):
            some, lines = some.float(), torch.arange(len(some), device=some.device)
            errors = some.softmax(dim=1)
            # A rare token's probability may underflow, and the likeliest one's cannot.
            normaliser = some.amax(dim=1) - errors.amax(dim=1).log()
            losses.append(normaliser - some[lines, wanted])
            errors[lines, wanted] -= 1
            deltas.append(self._fold(errors, 0))
        factors = torch.cat(deltas), self._fold(hidden[0].float(), 1)
        sketches = torch.fft.irfft(torch.fft.rfft(factors[0]) * torch.fft.rfft(factors[1]), WIDTH)
        return torch.cat(losses).cpu().numpy(), sketches.cpu().numpy()

    def _fold(self, values: Any, seed: int) -> Any:
        """A count sketch of each row, which it overwrites."""
        import torch

        size = values.shape[1]
        if (seed, size) not in self._hashes:
            rng = np.random.default_rng(seed)
            drawn = rng.choice(np.array([-1, 1], np.float32), size), rng.permutation(WIDTH)
            self._hashes[seed, size] = [torch.as_tensor(x, device=values.device) for x in drawn]
        signs, order = self._hashes[seed, size]
        whole = size - size % WIDTH
        folded = values.mul_(signs)[:, :whole].unflatten(1, (size // WIDTH, WIDTH)).sum(dim=1)
        folded[:, : size - whole] += values[:, whole:]
        return folded[:, order]


def _unslotted(text: str) -> str:
    return text.replace(_SLOT, "\ufffd")


@lru_cache(maxsize=1)
def load_language_model(name: str, changed: int, device: str, verbose: bool) -> LanguageModel:
    """Load a model, or return the one that is loaded."""
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    with loading(name, "a causal language model", verbose):
        model, report = AutoModelForCausalLM.from_pretrained(
            name,
            trust_remote_code=False,
            dtype=torch.float32 if device == "cpu" else "auto",
            output_loading_info=True,
        )
        tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        if not tokenizer.is_fast or not tokenizer("a", add_special_tokens=False)["input_ids"]:
            raise ValueError("It has no tokenizer.json.")
        reader = LanguageModel(model, tokenizer, device)
        with torch.inference_mode():
            # Transformers also loads masked models as causal ones, and they can see the answer.
            one, other = model(torch.tensor([[1, 2], [1, 3]], device=device)).logits[:, 0]
        if report["missing_keys"] or not torch.allclose(one, other, atol=1e-5):
            raise ValueError("It was not trained to predict the next token, as GPT-2 was.")
    return reader
