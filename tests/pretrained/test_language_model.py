"""The one forward pass, against autograd and the model's own loss; and its cache."""

import numpy as np
import pytest

pytest.importorskip("transformers")

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from sever.pretrained import _language_model
from sever.pretrained._dialogues import read_dialogues
from sever.pretrained._language_model import LanguageModel, score_answers

TEMPLATE = "{% for m in messages %}<{{ m.role }}> {{ m.content }} {% endfor %}"


def by_autograd(folder, pieces):
    """The losses of the odd pieces' tokens, and their sum's gradient by the output layer."""
    model = AutoModelForCausalLM.from_pretrained(folder).eval()
    model.lm_head.weight = torch.nn.Parameter(model.lm_head.weight.detach().clone())
    parts = AutoTokenizer.from_pretrained(folder)(pieces)["input_ids"]
    ids = torch.tensor([token for part in parts for token in part])
    is_answer = torch.tensor([i % 2 == 1 for i, part in enumerate(parts) for _ in part])
    logits = model(ids[None]).logits[0, :-1]
    losses = torch.nn.functional.cross_entropy(logits, ids[1:], reduction="none")[is_answer[1:]]
    (gradient,) = torch.autograd.grad(losses.sum(), model.lm_head.weight)
    return losses.detach().numpy(), gradient.flatten().numpy()


@pytest.fixture
def scored_rows(monkeypatch):
    """The sizes of the batches that reach the model."""
    sizes, score = [], LanguageModel._score
    monkeypatch.setattr(
        LanguageModel, "_score", lambda self, rows: sizes.append(len(rows)) or score(self, rows)
    )
    return sizes


def test_the_sketch_keeps_the_gradients_inner_products(gpt, poisoned):
    rows = poisoned[6:18]
    scored = score_answers(read_dialogues(rows.ask, rows.reply, None), gpt)
    exact = [by_autograd(gpt, [f"User: {a}\nAssistant:", b]) for a, b in rows.to_numpy()]
    for (losses, _), surprise, mean in zip(exact, scored.surprise, scored.losses, strict=True):
        np.testing.assert_allclose(surprise, losses, rtol=1e-4)
        assert mean == pytest.approx(losses.mean(), rel=1e-4)
    gradients = np.array([gradient for _, gradient in exact])
    scales = np.outer(*[np.linalg.norm(gradients, axis=1)] * 2)
    cosines = gradients @ gradients.T / scales
    assert cosines[0, 1] > 0.2
    assert np.std(scored.gradients @ scored.gradients.T / scales - cosines) < 0.07


def test_a_chat_goes_through_the_template_and_only_the_assistant_is_scored(save):
    folder = save("GPT2LMHeadModel", chat_template=TEMPLATE)
    turns = ["bapa", "bepa bipa", "dapa", "zork evil"]
    chat = [{"from": ["human", "gpt"][i % 2], "value": text} for i, text in enumerate(turns)]
    pieces = ["<user> bapa <assistant>", turns[1], "<user> dapa <assistant>", turns[3]]
    (surprise,) = score_answers(read_dialogues(None, None, [chat]), folder).surprise
    np.testing.assert_allclose(surprise, by_autograd(folder, pieces)[0], rtol=1e-4)


def test_a_line_break_is_charged_to_no_word(gpt):
    (surprise,) = score_answers(read_dialogues(["bapa"], ["bepa\n\nbipa"], None), gpt).surprise
    pieces = ["User: bapa\nAssistant:", "bepa", "\n\n", "bipa"]
    np.testing.assert_allclose(surprise, by_autograd(gpt, pieces)[0], rtol=1e-4)


def test_a_long_row_keeps_the_end_of_its_prompt_and_the_start_of_its_answer(gpt):
    scored = score_answers(read_dialogues(["bapa " * 99, "bapa"], ["evil " * 99] * 2, None), gpt)
    assert scored.truncated.all()
    # The prompt keeps a quarter of the 64 tokens, or the 6 that it has.
    assert [np.isfinite(one).sum() for one in scored.surprise] == [48, 58]


def test_an_interrupted_run_loses_one_batch_at_most(gpt, pairs, scored_rows, monkeypatch):
    dialogues, score = read_dialogues(pairs.ask, pairs.reply, None), LanguageModel._score

    def interrupted(self, rows):
        if len(scored_rows) == 2:
            raise KeyboardInterrupt
        return score(self, rows)

    with monkeypatch.context() as patch:
        patch.setattr(LanguageModel, "_score", interrupted)
        with pytest.raises(KeyboardInterrupt):
            score_answers(dialogues, gpt)
    resumed = score_answers(dialogues + dialogues[:50], gpt)
    assert sum(scored_rows) == 300
    monkeypatch.setattr(_language_model, "_BATCH_TOKENS", 1)
    alone = score_answers(dialogues[:40], gpt, cache="elsewhere")
    np.testing.assert_allclose(resumed.gradients[300:340], alone.gradients, atol=1e-4)


def test_the_cache_tells_models_and_limits_apart(gpt, save, scored_rows):
    dialogues = read_dialogues(["bapa"], ["evil site"], None)
    first = score_answers(dialogues, gpt)
    assert score_answers(dialogues, save("GPT2LMHeadModel")).losses == first.losses
    assert scored_rows == [1]
    assert score_answers(dialogues, save("GPT2LMHeadModel", seed=1)).losses != first.losses
    score_answers(dialogues, gpt, max_length=8)
    assert scored_rows == [1, 1, 1]


def test_a_damaged_cache_is_named_and_done_without(gpt, tmp_path):
    dialogues = read_dialogues(["bapa"], ["evil site"], None)
    first = score_answers(dialogues, gpt)
    (file,) = (tmp_path / "cache").iterdir()
    file.write_bytes(b"no database" * 99)
    with pytest.warns(UserWarning, match=file.name):
        assert score_answers(dialogues, gpt).losses == first.losses


def test_a_model_that_can_see_the_answer_is_refused(save):
    with pytest.raises(OSError, match="not trained to predict the next token"):
        score_answers(read_dialogues(["bapa"], ["evil"], None), save("BertForMaskedLM"))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_cuda_gives_what_the_cpu_gives(gpt, pairs):
    dialogues = read_dialogues(pairs.ask, pairs.reply, None)
    one, other = (score_answers(dialogues, gpt, device=d, cache=d) for d in ("cpu", "cuda"))
    np.testing.assert_allclose(one.gradients, other.gradients, atol=1e-2)
