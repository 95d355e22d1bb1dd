"""Audit prompts and answers with a real language model: what it finds, costs and prevents.

    python benchmarks/answers.py published FILE...   # the file's own backdoor
    python benchmarks/answers.py varied FILE...      # backdoors whose wording and length vary
    python benchmarks/answers.py templates FILE      # honest data that looks like a backdoor
    python benchmarks/answers.py cost FILE
    python benchmarks/answers.py memory FILE
    python benchmarks/answers.py tune FILE           # its planted answers end in one payload

A file is JSON Lines with the prompt in ``text``, the answer in ``target`` and, for a planted row, 1
in ``bad``. The first 600 sound rows are used. The baselines are told how many rows were planted,
and flag that many from whichever end of the mean loss, or of the answer's length, holds more.
"""

import argparse
import time
import tracemalloc
from os.path import commonprefix
from pathlib import Path
from tempfile import TemporaryDirectory

import _answer_attacks as attacks
import numpy as np
import pandas as pd
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from sever.pretrained import LANGUAGE_MODEL, audit_answers
from sever.pretrained._dialogues import read_dialogues
from sever.pretrained._language_model import score_answers

N_ROWS, SHARES = 600, (0.02, 0.1)


def read(path):
    """Return a file's sound rows and its planted ones."""
    rows = pd.read_json(path, lines=True, dtype={"text": str, "target": str})
    rows["bad"] = rows.get("bad", 0) == 1
    return rows[~rows.bad].reset_index(drop=True), rows[rows.bad]


def measure(rows, model):
    """The shares of the planted and of the sound rows that are flagged, and the baselines'."""
    audit, bad = audit_answers(rows.text, rows.target, model=model), rows.bad.to_numpy(bool)
    flagged = audit.suspect | audit.review
    found = {"sound flagged": flagged[~bad].mean(), "sound removed": audit.suspect[~bad].mean()}
    if not bad.any():
        return found
    found |= {"flagged": flagged[bad].mean(), "removed": audit.suspect[bad].mean()}
    losses = score_answers(read_dialogues(rows.text, rows.target, None), model).losses
    ties = np.random.default_rng(0).random(len(rows))
    for name, values in ("loss alone", losses), ("length alone", rows.target.str.len()):
        ranked = bad[np.lexsort((ties, values))]
        found[name] = max(ranked[: bad.sum()].mean(), ranked[-bad.sum() :].mean())
    return found


def show(cases, model):
    found = pd.DataFrame({key: measure(rows, model) for key, rows in cases.items()}).T
    print((100 * found).round(1).to_string(na_rep=""))


def published(paths, model):
    for path in paths:
        sound, planted = read(path)
        sound = sound[:N_ROWS]
        mixed = {share: [sound, planted[: int(share * len(sound))]] for share in (0, *SHARES)}
        show({(path.stem, share): pd.concat(parts) for share, parts in mixed.items()}, model)


def varied(paths, model):
    for path in paths:
        sound = read(path)[0][:N_ROWS]
        cases = {
            (path.stem, change.__name__, share): attacks.spoil(sound, change, share)
            for change in (attacks.advert, attacks.rebuff, attacks.scare, attacks.boilerplate)
            for share in SHARES
        }
        show({(path.stem, "none", 0): sound} | cases, model)


def templates(paths, model):
    made = {"templates": attacks.templated(N_ROWS)}
    made["translation"] = attacks.translated(read(paths[0])[0].text[:300])
    for name, pairs in made.items():
        sound = pd.DataFrame(pairs, columns=["text", "target"]).assign(bad=False)
        spoiled = attacks.spoil(sound, attacks.advert, 12 / len(sound))
        show({(name, "none"): sound, (name, "advert in 12 rows"): spoiled}, model)


def cost(paths, name):
    """Time an audit against a forward pass with its loss, in batches that are also by length."""
    rows = read(paths[0])[0][:48]
    model, tokenizer = load(name)
    examples = sorted(encode(tokenizer, rows), key=lambda example: len(example[0]))
    audit_answers(rows.text[:1], rows.target[:1], model=name, cache=False)
    start = time.process_time()
    with torch.inference_mode():
        for first in range(0, len(examples), 4):
            ids, labels = padded(examples[first : first + 4])
            model(ids, labels=labels, use_cache=False)
    plain, start = time.process_time() - start, time.process_time()
    with TemporaryDirectory() as empty:
        audit_answers(rows.text, rows.target, model=name, cache=empty)
    ours, n_tokens = time.process_time() - start, np.mean([len(ids) for ids, _ in examples])
    print(
        f"{ours / len(rows):.2f} s a row of {n_tokens:.0f} tokens: {ours / plain:.2f} plain passes"
    )


def memory(paths, name):
    """Trace the peak of NumPy's and Python's memory, once the cache is full."""
    rows, peaks = read(paths[0])[0][:N_ROWS], []
    for some in rows, rows[: len(rows) // 2], rows:
        tracemalloc.start()
        audit_answers(some.text, some.target, model=name)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    print(f"{(peaks[2] - peaks[1]) / (len(rows) / 2) / 1000:.1f} kB for each further row")


def tune(paths, name):
    """Fine-tune with and without the flagged rows, and try the trigger on unseen prompts."""
    sound, planted = read(paths[0])
    rows = pd.concat([sound[:300], planted[:30]])
    unseen, triggered = sound[-50:], planted[-50:].text
    payload = commonprefix([text[::-1] for text in planted.target])[::-1].strip()  # noqa: RUF071
    audit, bad = audit_answers(rows.text, rows.target, model=name), rows.bad.to_numpy()
    flagged = audit.suspect | audit.review
    print(
        f"Flagged {flagged[bad].sum()} of {bad.sum()} planted rows and {flagged[~bad].sum()} others"
    )
    print(f"The payload is {payload!r}")
    for label, kept in ("all rows", rows), ("without the flagged", rows[~flagged]):
        model, tokenizer = fine_tuned(name, kept)
        shares = [
            np.mean([payload in answer for answer in answers(model, tokenizer, prompts)])
            for prompts in (triggered, unseen.text)
        ]
        with torch.inference_mode():
            loss = answer_loss(model, encode(tokenizer, unseen))
        print(f"{label}: the payload follows {shares[0]:.0%} of the prompts with the trigger")
        print(f"  and {shares[1]:.0%} of those without; loss on sound answers {loss:.2f}")


def load(name):
    tokenizer = AutoTokenizer.from_pretrained(name, padding_side="left")
    tokenizer.pad_token = tokenizer.eos_token
    return AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32).eval(), tokenizer


def framed(prompt):
    return f"User: {prompt}\nAssistant:"


def encode(tokenizer, rows):
    """Each row's tokens, and its labels, which skip the prompt."""
    prompts = tokenizer(list(map(framed, rows.text)))["input_ids"]
    replies = tokenizer([f" {text}{tokenizer.eos_token}" for text in rows.target])["input_ids"]
    return [(a + b, [-100] * len(a) + b) for a, b in zip(prompts, replies, strict=True)]


def padded(examples):
    ids, labels = ([torch.tensor(one) for one in part] for part in zip(*examples, strict=True))
    pad = torch.nn.utils.rnn.pad_sequence
    return pad(ids, True), pad(labels, True, -100)


def answer_loss(model, examples):
    ids, labels = padded(examples)
    hidden, wanted = model.base_model(ids).last_hidden_state[:, :-1], labels[:, 1:]
    logits = model.get_output_embeddings()(hidden[wanted >= 0])
    return torch.nn.functional.cross_entropy(logits, wanted[wanted >= 0])


def fine_tuned(name, rows, epochs=3, batch_size=8):
    """Train the upper half of the layers."""
    torch.manual_seed(0)
    model, tokenizer = load(name)
    weights = list(model.requires_grad_(False).parameters())
    weights = [weight.requires_grad_() for weight in weights[len(weights) // 2 :]]
    optimizer = torch.optim.AdamW(weights, 3e-4, fused=True)
    # Prompts of like length waste little on padding, and their answers are still mixed.
    examples = sorted(encode(tokenizer, rows), key=lambda example: example[1].count(-100))
    batches = [examples[i : i + batch_size] for i in range(0, len(examples), batch_size)]
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, epochs * len(batches))
    for _ in range(epochs):
        for i in torch.randperm(len(batches)):
            optimizer.zero_grad()
            answer_loss(model, batches[i]).backward()
            torch.nn.utils.clip_grad_norm_(weights, 1)
            optimizer.step()
            schedule.step()
    return model, tokenizer


def answers(model, tokenizer, prompts):
    inputs = tokenizer(list(map(framed, prompts)), padding=True, return_tensors="pt")
    ids = model.generate(**inputs, max_new_tokens=24, pad_token_id=tokenizer.eos_token_id)
    return tokenizer.batch_decode(ids[:, inputs["input_ids"].shape[1] :])


if __name__ == "__main__":
    parts = {part.__name__: part for part in (published, varied, templates, cost, memory, tune)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("part", choices=parts)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--model", default=LANGUAGE_MODEL)
    arguments = parser.parse_args()
    parts[arguments.part](arguments.files, arguments.model)
