"""Dictionaries, keywords and Hugging Face's classes, as they come."""

import runpy
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("torch")

import torch
from torch import nn
from torch.nn import functional as F

import sever
from sever.torch._problem import NetworkProblem
from sever.torch._rows import Batches

PAPER = {"strategy": "paper", "contamination": 0.05, "random_state": 0}


def described(model, dataset, loss_fn=None, layers="last", collate_fn=None):
    batches = Batches(dataset, 4, collate_fn)
    problem = NetworkProblem(lambda rows: model, dataset, batches, loss_fn, layers)
    return problem.fit(np.ones(len(dataset), dtype=bool))


def sentences(n=12):
    ids = [torch.randint(1, 80, (3 + i % 3,)).tolist() for i in range(n)]
    return [{"input_ids": one, "attention_mask": [1] * len(one), "text": "raw"} for one in ids]


def own_losses(model, rows):
    """What a model of Transformers says that each row's loss is."""
    names = "input_ids", "labels"
    losses = [model.eval()(**{key: torch.tensor([row[key]]) for key in names}).loss for row in rows]
    return torch.stack(losses)


class Keywords(nn.Module):
    def __init__(self):
        super().__init__()
        self.out = nn.Linear(3, 2)

    def forward(self, shift=None, x=None):
        return {"hidden": x, "logits": self.out(x + shift)}


class OneDictionary(Keywords):
    def forward(self, x):
        return self.out(x["x"] + x["shift"])


@pytest.mark.parametrize("kind", [Keywords, OneDictionary])
def test_a_dictionary_of_inputs_goes_in_as_the_model_takes_it(kind):
    model, X, y = kind(), torch.randn(10, 3), torch.arange(10) % 2
    pairs = [({"x": x, "shift": torch.ones(3)}, label) for x, label in zip(X, y, strict=True)]
    expected = model.out(X + 1).detach()
    np.testing.assert_allclose(described(model, pairs, F.cross_entropy).logits, expected, atol=1e-6)


def test_the_one_input_of_a_row_needs_no_name():
    model, X = nn.Linear(3, 1), torch.randn(10, 3)
    rows = [{"features": x.tolist(), "y": i + 0.5, "note": None} for i, x in enumerate(X)]
    expected = model(X).detach() - torch.arange(10)[:, None] - 0.5
    np.testing.assert_allclose(described(model, rows).residuals, expected, atol=1e-5)


def test_a_model_that_does_not_suit_fails_on_a_few_rows_of_every_class():
    rows, seen = [{"x": [i / 9], "label": 2 if i == 7 else i % 2} for i in range(200)], []

    def train(subset):
        seen.append([row["label"] for row in subset])
        return nn.Linear(1, 2)

    with pytest.raises(ValueError, match=r"(?s)labels run from 0 to 2.*dry run"):
        sever.torch.fit(train, rows)
    assert len(seen) == 1
    assert len(seen[0]) < 20
    with pytest.raises(ValueError, match="labels run from 0 to 2"):
        sever.torch.fit(train, rows, dry_run=False)
    assert len(seen[1]) == 200
    with pytest.raises(TypeError, match="returns a tuple"):
        sever.torch.fit(pytest.fail, rows, dry_run=nn.LSTM(1, 3))


@pytest.fixture
def gpt2():
    transformers = pytest.importorskip("transformers")
    sizes = {"vocab_size": 80, "n_embd": 16, "n_layer": 1, "n_head": 2, "initializer_range": 0.5}
    config = transformers.GPT2Config(**sizes, pad_token_id=0, bos_token_id=0, eos_token_id=0)
    return lambda head: getattr(transformers, f"GPT2{head}")(config)


@pytest.mark.parametrize("loss_fn", [None, F.cross_entropy], ids=["default", "cross_entropy"])
def test_a_causal_model_has_its_own_loss_and_its_output_layers_gradient(loss_fn, gpt2):
    model = gpt2("LMHeadModel")
    rows = [row | {"labels": [-100, -100, *row["input_ids"][2:]]} for row in sentences()]
    fit = described(model, rows, loss_fn)
    model.lm_head.weight = nn.Parameter(model.lm_head.weight.detach().clone())
    losses = own_losses(model, rows)
    np.testing.assert_allclose(fit.losses, losses.detach(), rtol=1e-5)
    squares = [torch.autograd.grad(one, model.lm_head.weight, retain_graph=True) for one in losses]
    expected = [float(one.square().sum()) for (one,) in squares]
    np.testing.assert_allclose(fit.gradients.row_squares(), expected, rtol=0.25)


def test_a_sequence_to_sequence_model_has_its_own_loss():
    transformers = pytest.importorskip("transformers")
    sizes = {"vocab_size": 80, "d_model": 16, "d_kv": 4, "d_ff": 8, "num_layers": 1, "num_heads": 2}
    config = transformers.T5Config(**sizes, decoder_start_token_id=0)
    model = transformers.T5ForConditionalGeneration(config)
    rows = [row | {"labels": row["input_ids"][:2]} for row in sentences()]
    np.testing.assert_allclose(
        described(model, rows).losses, own_losses(model, rows).detach(), 1e-5
    )


def test_padding_by_a_collator_changes_nothing(gpt2):
    model = gpt2("ForSequenceClassification")
    rows = [row | {"labels": i % 2} for i, row in enumerate(sentences())]

    def pad(items):
        ids = nn.utils.rnn.pad_sequence([torch.tensor(one["input_ids"]) for one in items], True)
        labels = torch.tensor([one["labels"] for one in items])
        return {"input_ids": ids, "attention_mask": (ids > 0).long(), "labels": labels}

    for fit in described(model, rows), described(model, rows, collate_fn=pad):
        np.testing.assert_allclose(fit.losses, own_losses(model, rows).detach(), rtol=1e-4)
        assert fit.features.shape == (12, 16)


def test_train_is_given_a_dataset_of_the_kind_that_it_had(gpt2):
    datasets, model, seen = pytest.importorskip("datasets"), gpt2("LMHeadModel"), []
    rows = [row | {"labels": row["input_ids"], "id": i} for i, row in enumerate(sentences(40))]

    def train(subset):
        seen.append(list(subset["id"]))
        return model

    result = sever.torch.fit(train, datasets.Dataset.from_list(rows), **PAPER)
    assert seen[-1] == np.flatnonzero(result.inlier_mask).tolist()
    assert "sketched" in str(result.audit())


def test_the_recipe_with_trainer_and_lora(tmp_path):
    transformers, peft = pytest.importorskip("transformers"), pytest.importorskip("peft")
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.BertConfig(**sizes, vocab_size=9, intermediate_size=8)
    transformers.BertModel(config).save_pretrained(tmp_path)
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "good", "bad", "film", "plot"]
    vocab = {word: i for i, word in enumerate(words)}
    transformers.BertTokenizer(vocab=vocab).save_pretrained(tmp_path)
    texts = [" ".join(np.random.default_rng(i).choice(words[5:], 3 + i % 2)) for i in range(40)]
    recipe = runpy.run_path(str(Path(__file__).parents[2] / "examples/pretrained/lora.py"))
    labels = ["praise" if "good" in text else "blame" for text in texts]
    result = recipe["harden"](texts, labels, str(tmp_path), epochs=1)
    assert isinstance(result.model, peft.PeftModel)
    assert result.audit(texts).to_frame()["actual"].tolist() == [int("good" in t) for t in texts]
